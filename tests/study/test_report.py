"""What the report says of a study that scored exactly as the paper did."""

import subprocess
from pathlib import Path

import pandas as pd
import pytest

from eprsteer.results.provenance import write_manifest
from eprsteer.study.claims import build_claims_table
from eprsteer.study.locations import WORKFLOW
from eprsteer.study.report import views
from eprsteer.study.report.cells import format_cell, format_decimals
from eprsteer.study.report.findings import Findings
from eprsteer.study.report.origins import collect_manifests, describe_commit
from eprsteer.study.statistics.paired import COLUMNS
from eprsteer.study.tables import build_appendix_a, merge_published

PUBLISHED = pd.read_csv(WORKFLOW / "resources" / "paper_accuracy.csv")
MEASURED = PUBLISHED.assign(
    dataset="ren",
    low=PUBLISHED.accuracy,
    high=PUBLISHED.accuracy,
    fold_spread=0.0,
    states=PUBLISHED.test.map({"cv": 8000}).fillna(2000).astype(int),
    seed=0,
    seed_spread=float("nan"),
)
PAIRED = pd.DataFrame(
    [["all", "svm", "F2", "predictor", "F2", 14000, 99.4, 98.05, 1.35, 1.1, 1.6, 200, 11, 0.03, 0.5]],
    columns=COLUMNS,
)


def build_summary(papers_data, runs=MEASURED):
    study = {
        "seeds": runs["seed"].nunique(),
        "ren_is_published": papers_data,
        "papers_data": ["ren"] * papers_data,
    }
    claims = build_claims_table(MEASURED, PUBLISHED, "ren", papers_data)
    return Findings("ren", study, MEASURED, runs, PUBLISHED, PAIRED, claims)


@pytest.mark.parametrize(
    ("papers_data", "expected_parts"),
    [
        (True, ["97.14 (97.14)", "11 hold, 6 not tested here", "Data: Ren and Chen's data set"]),
        (False, ["97.14\n", "claims: not tested here", "Data: your own files", "Published, on other data"]),
    ],
)
def test_findings(papers_data, expected_parts):
    text = build_summary(papers_data).format_text()
    # CNN-F1 has the better test accuracy, and SVM-F1 the better cross-validation.
    for part in (
        *expected_parts,
        "8,000 training and 2,000 test",
        "SVM-F2 (test 99.40%), SVM-F1 (test 96.89%)",
        "98.05% to SVM-F2's 99.40% (paired test: p = 0.03)",
    ):
        assert part in text


def test_the_spread_over_seeds_is_that_of_the_mean_over_m():
    runs = pd.concat([MEASURED.assign(seed=seed, accuracy=MEASURED.accuracy - seed) for seed in range(3)])
    measured, published = build_summary(False, runs).accuracy_tables.values()
    assert list(measured.columns) == ["feature", "SVM", "MLP", "DP", "CNN"]
    assert (measured.loc[0, "CNN"], published.loc[0, "CNN"]) == ("96.14 ± 1.00", "97.14")


def test_appendix_a_is_short_and_loses_no_number():
    parts = views.format_appendix_a(build_appendix_a(merge_published(MEASURED, PUBLISHED, "ren")))
    assert max(map(len, parts.values())) == 8
    assert sum((part.iloc[:, 1:] != "").sum(axis=None) for part in parts.values()) == len(PUBLISHED)
    assert parts["Test rows"].set_index("model").loc["MLP-F2", "m = 2"] == "61.92 (61.92)"


def test_all_scores_include_a_users_model_and_family():
    added = MEASURED.head(2).assign(
        model="forest", feature="F2", m=3, test=["werner_m", "t_mine"], accuracy=[91, 82]
    )
    parts = views.format_accuracy(pd.concat([MEASURED, added], ignore_index=True), "ren")
    assert parts["Werner states, against the threshold for m settings"].values.tolist() == [
        ["forest-F2", "91.00"]
    ]
    assert parts["t_mine"].to_dict("records") == [{"model": "forest-F2", "m = 3": "82.00"}]


@pytest.mark.parametrize(
    ("cell", "column", "expected"),
    [
        ("-0.0", "x", "0"),
        ("0.30000000000000004", "share", "0.3"),
        ("0.99999996", "radius_lower", "0.999999"),
        ("1.00000004", "radius_upper", "1.00001"),
        ("1.2345611e-300", "p_value", "1.23457e-300"),
        ("123456789", "detections", "123456789"),
        ("0.123456789", "name", "0.123456789"),
    ],
)
def test_a_long_number_is_shortened_and_a_bound_stays_true(cell, column, expected):
    assert format_cell(cell, column) == expected


def test_zero_has_no_sign():
    assert list(format_decimals(pd.Series([-0.04, -0.06, None]), 1)) == ["0.0", "−0.1", ""]


def test_the_lineage_of_a_copied_study_is_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old/states").mkdir(parents=True)
    for name, source in (("old/states/m2.nc", "raw.txt"), ("old/table.csv", "old/states/m2.nc")):
        Path(name).touch()
        write_manifest(
            Path(name), {"rule": "", "code": "", "settings": {}, "versions": {}, "inputs": {source: "0"}}
        )
    Path("old").copy("new")
    manifests = collect_manifests([Path("new/table.csv")])
    assert {name: [*each["inputs"]] for name, each in manifests.items()} == {
        "new/states/m2.nc": ["raw.txt"],
        "new/table.csv": ["new/states/m2.nc"],
    }


def test_the_commit_is_the_checkouts_own(tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True)

    (tmp_path / "installed").mkdir()
    (tmp_path / "Snakefile").touch()
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"], ["tag", "-m", "One", "v1"]):
        run_git(*arguments)
    assert describe_commit(tmp_path) == f"commit {run_git('rev-parse', 'HEAD')[:12]}"
    assert "unknown" in describe_commit(tmp_path / "installed")
    (tmp_path / "Snakefile").write_text("# edited")
    assert describe_commit(tmp_path).endswith("with uncommitted changes")
