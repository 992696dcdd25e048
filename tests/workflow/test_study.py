"""The test study from end to end."""

import re
from pathlib import Path

import pandas as pd
import pytest

import eprsteer
from eprsteer.results.netcdf import extract_states


def test_accuracy_has_every_model_and_m(finished):
    table = pd.read_csv(finished.results / "accuracy.csv")
    assert list(table.columns[:6]) == ["dataset", "model", "feature", "m", "test", "accuracy"]
    assert table["accuracy"].between(0, 100).all()
    assert not table.duplicated(["dataset", "model", "feature", "m", "test"]).any()
    published = pd.read_csv(finished.root / "resources" / "paper_accuracy.csv")
    rows = published.query("feature == 'F2' and m <= 3").iloc[:, :4]
    expected = [("generated", *row) for row in rows.itertuples(index=False)]
    assert len(expected) > 30
    assert set(expected) <= set(table.iloc[:, :5].itertuples(index=False, name=None))


def test_every_rule_ran_that_needs_no_network_own_dataset_or_learning_curve(finished):
    def list_rules(pattern):
        text = "".join(
            path.read_text(encoding="utf-8") for path in finished.root.glob(f"rules/{pattern}.smk")
        )
        return set(re.findall(r"^rule (\w+):", text, flags=re.MULTILINE))

    learning_curve = {
        "train_on_subset",
        "evaluate_subset_model",
        "tabulate_learning_curve",
        "plot_learning_curve",
    }
    expected = list_rules("*") - list_rules("own_data") - learning_curve - {"download_ren", "singlet"}
    assert {each["rule"] for each in finished.read_manifests().values()} == expected


def test_statistics_count_the_errors_of_the_accuracies(finished):
    directory, key = finished.results / "tables/generated", ["model", "feature", "m"]
    scores = (
        pd.read_csv(finished.results / "accuracy.csv").query("test == 'random'").set_index(key).sort_index()
    )
    expected = (scores["states"] * (1 - scores["accuracy"] / 100)).round().astype(int)
    confusion = pd.read_csv(directory / "confusion.csv").query("label != predicted")
    assert expected.sum() > 0 and confusion.groupby(key)["states"].sum().equals(expected)
    errors = pd.read_csv(directory / "misclassified.csv").query("m == 3")
    labels = eprsteer.load(finished.results / "states/generated/m3.nc").isel(state=errors["state"].to_numpy())
    assert (labels["fold"] == 4).all() and list(labels["steerable"]) == list(errors["label"] == "steerable")
    paired = pd.read_csv(directory / "paired_tests.csv").query("m == 'all' and model_b == 'predictor'")
    assert paired["accuracy_b"].to_list() == pytest.approx([scores.loc["predictor", "accuracy"].mean()] * 4)


def test_seeds_are_averaged_in_the_accuracies_and_the_learning_curve(study):
    config = ["seeds=2", "learning_curve=[20]", "models=[svm]"]
    study.run(
        "results/test/accuracy.csv", "results/test/figures/generated/learning_curve.png", "--config", *config
    )
    accuracy, runs, curve = (
        pd.read_csv(study.results / f"{x}.csv") for x in ("accuracy", "runs", "learning_curve")
    )
    assert list(curve.columns) == [*accuracy.columns, "rows"] and set(curve["rows"]) == {20}
    selection = "model == 'svm' and m == 3 and test == 'axial'"
    paths = sorted(study.results.glob("scores/generated/svm-F2-m3-seed?-rows20.nc"))
    curve_seeds = pd.Series([eprsteer.load(path)["accuracy"].sel(test="axial").item() for path in paths])
    assert curve_seeds.std() > 0
    for table, seeds in ((accuracy, runs.query(selection)["accuracy"]), (curve, curve_seeds)):
        (row,) = table.query(selection)[["accuracy", "seed_spread", "seeds"]].to_numpy()
        assert row == pytest.approx([seeds.mean(), seeds.std(), 2], abs=0.002)


def test_a_figure_without_data_is_not_planned(fresh):
    planned = fresh.list_planned("--config", "families={names: [werner, avn]}")
    assert {name[-5] for name in planned if re.search(r"/figure\d.png", name)} == {"1", "4"}


def test_figures_come_as_png_and_pdf(finished):
    for number in range(1, 6):
        figure = finished.results / "figures" / "generated" / f"figure{number}.png"
        assert figure.read_bytes().startswith(b"\x89PNG")
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_cross_checks_follow_the_runs(finished):
    checked = {path.stem for path in (finished.results / "cross_checks").glob("*.csv")}
    assert checked == {"generated-m2", "generated-m3", "ren_audited-m2"}


def test_a_study_on_other_data_judges_no_claim(finished):
    claims = pd.read_csv(finished.results / "tables/generated/claims.csv")
    assert set(claims["verdict"]) == {"not tested here"} and claims["ours"].notna().any()
    assert finished.read_manifests()["figures/generated/figure1.png"]["settings"] == {"papers_data": False}


def test_a_plan_survives_a_rerun_and_its_replaceable_copy_is_no_recipe(study):
    plan = study.results / "plans/counts.nc"
    original = plan.read_bytes()
    (archived,) = set(pd.read_csv(plan.with_suffix(".csv"))["recipe"])
    study.edit("tests/config.yaml", "efficiency: 0.7", "efficiency: 0.8")
    study.run("results/test/plans/counts.nc")
    assert (study.root / archived).read_bytes() == original != plan.read_bytes()
    tests = "tests=[{path: resources/examples/experiment.csv, recipe: results/test/plans/counts.nc}]"
    assert "permanent copy in plans/archive/" in study.run("--dry-run", "--config", tests, ok=False)


def test_an_experiment_gets_the_library_default_for_each_tolerance_that_is_not_set(finished, fresh):
    for name in ("plans/counts.nc", "tests/experiment.nc"):
        assert not {"misalignment", "detector_ratio"} & {*finished.read_manifests()[name]["settings"]}
    entry = "{path: resources/examples/counts.csv, misalignment: 0, detector_ratio: 1.1}"
    targets = [f"results/test/{kind}/counts.nc" for kind in ("plans", "tests")]
    output = fresh.run(*targets, "-np", "--config", f"plans=[{entry}]", f"tests=[{entry}]")
    assert output.count('"misalignment": 0.0, "detector_ratio": 1.1') == 2


def test_results_go_under_the_name_as_typed(fresh):
    (fresh.root / "dated.yaml").write_text("name: 2027-01-05")
    for arguments, name in [
        (["--config", "name=2027_01_05"], "2027_01_05"),
        (["--configfile", "dated.yaml"], "2027-01-05"),
    ]:
        output = fresh.run("solve_boundaries", "--dry-run", *arguments)
        assert f"output: results/{name}/states/axial_rays.nc" in output


def test_a_trained_model_predicts_as_it_was_scored(finished):
    """Follows docs/models.md, from the labelled states to the accuracy in the table."""
    data = eprsteer.load(finished.results / "states/generated/m3.nc")
    assert data["fold"].to_series().value_counts().to_dict() == dict.fromkeys(range(5), 20)
    test = data.isel(state=data["fold"] == 4)
    scores = pd.read_csv(finished.results / "accuracy.csv").query("m == 3 and test == 'random'")
    families = eprsteer.read_states(finished.results / "states/families.nc")
    for model, accuracy in scores.query("model != 'predictor'")[["model", "accuracy"]].values:
        path = finished.results / f"models/generated/{model}-F2-m3-seed0.nc"
        result = eprsteer.predict(extract_states(test), model=path)
        assert 100 * (result["steerable"] == test["steerable"]).mean() == pytest.approx(accuracy)
        stored = eprsteer.load(finished.results / "scores/generated" / path.name)
        assert (eprsteer.predict(families, model=path)["steerable"] == stored["steerable"]).all()
    predictor_result = eprsteer.predict(extract_states(test), model=finished.results / "predictor/weights.nc")
    accuracy = scores.query("model == 'predictor'")["accuracy"].item()
    assert 100 * (predictor_result["steerable"].sel(m=3) == test["steerable"]).mean() == pytest.approx(
        accuracy
    )


def test_the_manuals_examples_run(finished, tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/default").symlink_to(finished.results)
    (tmp_path / "resources").symlink_to(finished.root / "resources")
    monkeypatch.chdir(tmp_path)
    page, names = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL):
        exec(block, names)
    assert names["x"].shape == (5, 6) and names["answer"]["score"].shape == (5,) and names["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [
        (["modles=[svm]", "features=[F3]", "training={epochs: 0}"], ["modles", "F3", "training.epochs"]),
        (["ren_source=nowhere"], ["ren_source", "nowhere/F1/"]),
        (["check={files: [lost.csv]}"], ["check.files", "lost.csv"]),
    ],
)
def test_a_bad_config_is_named_before_any_job(fresh, settings, expected_names):
    output = fresh.run("--config", *settings, ok=False)
    assert all(name in output for name in expected_names), output
    assert "Traceback" not in output
    assert not (fresh.root / "results").exists()


def test_a_job_uses_one_thread(fresh, monkeypatch):
    for library in ("NUMBA", "OMP", "OPENBLAS"):
        monkeypatch.setenv(f"{library}_NUM_THREADS", "4")
    (fresh.root / "scripts" / "make_families.py").write_text("""
import numba, pandas, scipy.linalg, threadpoolctl, torch

def main(job):
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    job.save_table("states", pandas.DataFrame({"threads": [numba.get_num_threads(), torch.get_num_threads(), *pools]}))
""")
    fresh.run("make_families", cores=4)
    assert set(pd.read_csv(fresh.results / "states" / "families.nc")["threads"]) == {1}


def test_the_manual_draws_the_true_rule_graph(fresh):
    """The config uses every rule. The manual omits the edges into the report and the crate."""
    page = (Path(__file__).parents[2] / "docs" / "workflow.md").read_text(encoding="utf-8")
    documented_edges = {(a, b) for a, rest in re.findall(r"(\w+) --> (.*)", page) for b in rest.split(" & ")}
    file = "path: resources/examples/werner.csv"
    datasets = [
        *("generated", "ren_audited", f"{{name: solved, {file}}}", f"{{name: given, {file}, labels: p}}"),
        "{name: built, function: eprsteer.learn.datasets.generate_dataset}",
    ]
    config = [f"datasets=[{', '.join(datasets)}]", "learning_curve=[20]", "ren_source=http://127.0.0.1"]
    graph = fresh.run("--rulegraph", "--config", *config)
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    assert documented_edges == {
        edge for edge in edges if edge[1] not in ("write_report", "write_crate", "all")
    }
