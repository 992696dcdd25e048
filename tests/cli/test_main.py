import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from packaging.requirements import Requirement

from eprsteer.results.netcdf import load, save
from eprsteer.states.ensembles import draw_states
from eprsteer.verdicts.best import best_measurements

ROOT = Path(__file__).parents[2]
EXAMPLES = "resources/examples"
BATCH = draw_states("rank2", 3, np.random.default_rng(5))


def run_in_new_process(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_the_tutorial_runs_and_prints_what_it_shows(eprsteer):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    assert len(blocks) > 5
    for language, block in blocks:
        if language == "python":
            exec(block, {})
        for arguments, *shown in (step.splitlines() for step in block.split("$ eprsteer ")[1:]):
            code, printed, _ = eprsteer(arguments)
            assert code == 0, arguments
            for line in shown:  # the last digits of a search's result may differ between processors
                pattern = re.sub(
                    r"\d+\\\.\d+(e\\-\d+)?|\d{3}", r"[\\d.e-]+", re.escape(" ".join(line.split()))
                )
                assert line == "..." or re.search(pattern, " ".join(printed.split())), line
    assert Path("state.png").read_bytes().startswith(b"\x89PNG")


def test_help_loads_no_numerical_library():
    assert run_in_new_process("import sys, eprsteer.cli.main; print('numpy' in sys.modules)") == "False\n"
    version = subprocess.run([sys.executable, "-m", "eprsteer", "--version"], capture_output=True, text=True)
    assert re.fullmatch(r"eprsteer \d\S+\n", version.stdout)


def test_json_and_reversed_qubits(eprsteer):
    (plain,) = json.loads(eprsteer(f"check {EXAMPLES}/one_way.txt --exact --json")[1])
    (swapped,) = json.loads(eprsteer(f"check {EXAMPLES}/one_way.txt --exact --json --reverse-qubits")[1])
    for steering, other in ((plain["bob"], plain["alice"]), (swapped["alice"], swapped["bob"])):
        assert (steering["verdict"], steering["settings"], other["verdict"]) == (
            "steerable",
            3,
            "unsteerable",
        )
    assert plain["one_way"] is True
    assert "left factor" in plain["notes"][-1] and "right factor" in swapped["notes"][-1]


def test_plate_angles_from_counts_do_not_depend_on_the_handedness(eprsteer):
    plus, minus = (
        json.loads(eprsteer(f"check {EXAMPLES}/counts.csv --json --handedness {hand}")[1])[0]["alice"][
            "recipe"
        ]
        for hand in ("H+iV", "H-iV")
    )
    for one, other in zip(plus["terms"], minus["terms"], strict=True):
        assert one["steered_hwp"] == pytest.approx(other["steered_hwp"], abs=0.01)
        assert one["steered_direction"][1] == pytest.approx(-other["steered_direction"][1], abs=1e-3)


def test_rounding_is_no_discovery_unless_declared_exact(eprsteer):
    Path("rho.txt").write_text(".98 0 0 .01\n0 0 0 0\n0 0 .01 0\n.01 0 0 .01")
    assert "Alice to Bob: undecided" in eprsteer("check rho.txt")[1]
    assert "Alice to Bob: steerable" in eprsteer("check rho.txt --exact")[1]
    assert (
        "Alice to Bob: undecided" in eprsteer(f"check {EXAMPLES}/werner.csv --select 2 --uncertainty 0.02")[1]
    )


def test_the_line_of_a_verdict_names_the_error_of_a_fit(eprsteer):
    for selection in ("--select 4", ""):
        command = f"check {EXAMPLES}/werner.csv {selection}"
        assert re.search(r"\nAlice to Bob: .*steerable.* fit.*±0\.01 .*--exact", eprsteer(command)[1])
        assert "±0.01 " not in eprsteer(f"{command} --exact")[1]


def test_drift_widens_the_errors_of_sixteen_counts(eprsteer):
    counts = pd.read_csv(f"{EXAMPLES}/counts.csv", comment="#")
    counts[counts.setting.str.fullmatch("[HVDR]{2}")].to_csv("sixteen.csv", index=False)
    steady, default, explicit = (
        json.loads(eprsteer(f"check sixteen.csv --json {option}")[1])[0]["uncertainty"]
        for option in ("--drift 0", "", "--drift 0.03")
    )
    assert steady < default == explicit


def test_checking_a_result_again_gives_the_same_table(eprsteer):
    eprsteer(f"check {EXAMPLES}/counts.csv --handedness H-iV -o first.csv -o first.nc")
    eprsteer("check first.nc -o second.csv")
    assert Path("first.csv").read_text() == Path("second.csv").read_text()


@pytest.mark.parametrize("rho", [np.diag([1.0, 0, 0, 0]), np.eye(4) / 4])
def test_a_state_without_a_recipe_has_every_output(eprsteer, rho):
    np.save("rho.npy", rho)
    code, printed, _ = eprsteer("check rho.npy -o a.csv -o a.nc --figure a.pdf --json")
    assert code == 0
    assert json.loads(printed, parse_constant=pytest.fail)[0]["bob"]["recipe"] is None
    assert "No violation was found with 3 settings" in eprsteer("check rho.npy -m 3")[1]
    assert eprsteer("verify a.nc")[0] == 0


def test_verify_fails_on_a_forgery(eprsteer):
    eprsteer("check batch.npy -o check.nc")
    save(best_measurements(BATCH, 3), "best.nc")
    for name in ("check.nc", "best.nc"):
        assert eprsteer(f"verify {name}")[0] == 0
        result = load(name)
        result["rho"][1] = result["rho"][2]
        save(result, name)
        code, printed, _ = eprsteer(f"verify {name}")
        assert code == 1
        assert "FAILED: state 1" in printed and "2 of 3" in printed


def test_predict_repairs_and_writes_every_state(eprsteer):
    np.save("rounded.npy", BATCH.round(3))
    code, printed, _ = eprsteer("predict rounded.npy --steerer bob -o a.csv -o a.nc")
    assert code == 0
    assert "estimate, not a proof" in printed and "Repair: 3 moved" in printed
    truth = best_measurements(BATCH, 3, steerer="bob").visibility
    np.testing.assert_allclose(pd.read_csv("a.csv").estimated_visibility_m3, truth, atol=0.02)
    np.testing.assert_allclose(load("a.nc").visibility.sel(m=3), truth, atol=0.02)
    records = json.loads(eprsteer("predict batch.npy --steerer bob --json")[1])
    np.testing.assert_allclose([record["visibility"]["3"] for record in records], truth, atol=0.02)


def test_predict_applies_a_trained_model(eprsteer):
    model = shutil.copy(ROOT / "tests/released/format-1/svm-F2-m2-seed0.nc", "svm.nc")
    command = f"predict {EXAMPLES}/werner.csv --model {model}"
    code, printed, _ = eprsteer(f"{command} -o a.csv -o a.nc")
    assert code == 0 and "SVM-F2" in printed and "not a proof" in printed
    table, records = pd.read_csv("a.csv"), pd.DataFrame(json.loads(eprsteer(f"{command} --json")[1]))
    for written in (table, records, load("a.nc").to_dataframe()):
        assert list(written["steerable"]) == [False] * 4 + [True] and set(written["m"]) == {2}  # p > 0.707
        np.testing.assert_allclose(written["score"], table["score"], atol=1e-4)
    assert "it is the input" in eprsteer(f"{command} -o {model}")[2]


def test_predict_loads_no_torch():
    assert (
        run_in_new_process("import sys, eprsteer.cli.screening; print('torch' in sys.modules)") == "False\n"
    )


def test_names_reach_the_terminal_as_text(eprsteer):
    pd.DataFrame(BATCH.reshape(3, 16), ["[bold]x[/bold]", "bell\a", "c"]).to_csv("named.csv")
    printed = eprsteer("check named.csv")[1]
    assert "[bold]x[/bold]" in printed and "\a" not in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check missing.txt", "missing.txt: No such file"),
        ("check .", "not a file"),
        ("check batch.npy -m 1", "at least 2"),
        ("check batch.npy -m 17", "16"),
        ("check batch.npy --uncertainty nan", "uncertainty"),
        ("check batch.npy --uncertainty 0.1 --exact", "not both"),
        ("check batch.npy --drift 3%", "drift must be a number"),
        ("check batch.npy --handedness left", "H-iV"),
        ("check batch.npy --figure a.png", "--select"),
        ("check batch.npy -o a.xlsx", ".csv or .nc"),
        ("check batch.npy -o missing/a.nc", "cannot write missing/a.nc"),
        (f"check {EXAMPLES}/counts.csv -o {EXAMPLES}/../examples/counts.csv", "it is the input"),
        ("check with_errors.npy", "state 1 .*--select"),
        ("check nan.npy", "state 2 is not finite"),
        ("check skew.npy", "state 0 .*not Hermitian"),
        ("check many.npy", "limit is 100000"),
        ("check means.csv", "no standard errors.*--uncertainty"),
        ("predict nan.npy", "state 2 is not finite"),
        ("predict with_errors.npy", "state 1 .*--select"),
        ("predict batch.npy --steerer eve", "'alice' or 'bob'"),
        ("verify batch.npy", "batch.npy"),
        ("verify missing.nc", "missing.nc"),
    ],
)
def test_bad_input_gets_one_line(eprsteer, arguments, cause):
    np.save("with_errors.npy", [BATCH[0], np.full((4, 4), 0.01)])
    np.save("nan.npy", BATCH * np.array([1, 1, np.nan])[:, None, None])
    np.save("skew.npy", np.triu(BATCH[0]))
    np.save("many.npy", np.zeros((100_001, 4, 4), np.int8))
    pd.read_csv(f"{EXAMPLES}/pauli_means.csv", comment="#").drop(columns="error").to_csv("means.csv")
    code, printed, message = eprsteer(arguments)
    assert (code, printed) == (2, "")
    assert re.fullmatch(f"eprsteer: .*{cause}.*\n", message)


def test_foreign_files_get_one_line(eprsteer):
    times = xr.Dataset({"t": ("t", [1.0], {"units": "months since 2000-01-01"})})
    times.to_netcdf("climate.nc")
    Path("empty.nc").touch()
    Path(".provenance").mkdir()
    Path(".provenance/climate.nc.json").write_text('{"format_version":1}')
    for arguments in (
        "verify climate.nc",
        "check climate.nc",
        "predict climate.nc",
        "trace climate.nc",
        "verify empty.nc",
    ):
        code, _, message = eprsteer(arguments)
        assert code == 2 and re.fullmatch(r"eprsteer: .*\.nc.*\n", message)


def test_an_internal_error_is_not_reported_as_a_failed_certificate(eprsteer, monkeypatch):
    monkeypatch.setattr("eprsteer.results.netcdf.load", lambda path: 1 / 0)
    code, _, message = eprsteer("verify any.nc")
    assert code == 3 and "ZeroDivisionError" in message


def test_the_lean_install_needs_nothing_else(eprsteer):
    """Hides what only the full install has. tests/install.sh does the same in a clean environment."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lean = {line for line in (ROOT / "envs/lean.txt").read_text().splitlines() if not line.startswith("#")}
    assert lean < set(project["dependencies"])
    others = {Requirement(each).name.lower() for each in set(project["dependencies"]) - lean}
    hidden = [module for module, names in packages_distributions().items() if names[0].lower() in others]
    assert {"torch", "snakemake", "cvxpy", "sklearn"} <= set(hidden)
    code = f"""
import sys

class HidingFinder:
    def find_spec(name, path, target=None):
        if name in {hidden}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, HidingFinder)
from eprsteer.cli.main import main
main()
"""
    commands = [
        f"check {EXAMPLES}/counts.csv -o a.nc -o a.csv --figure a.png",
        "verify a.nc",
        "predict a.nc",
        f"test {EXAMPLES}/experiment.csv",
        "run",
    ]
    runs = [
        subprocess.run([sys.executable, "-c", code, *x.split()], capture_output=True, text=True)
        for x in commands
    ]
    assert [run.returncode for run in runs] == [0, 0, 0, 0, 2], [run.stderr for run in runs]
    assert "needs snakemake" in runs[-1].stderr


def test_check_proves_that_fewer_settings_cannot_steer_any_state_within_the_errors(eprsteer):
    np.save("werner.npy", 0.7 * np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2 + 0.3 * np.eye(4) / 4)
    printed = eprsteer("check werner.npy --exact --prove --out proved.nc --out proved.csv")[1]
    assert printed.count("2 settings cannot steer this state (proved); 3 can.") == 2
    assert eprsteer("verify proved.nc")[0] == 0 and "too_few_settings" in Path("proved.csv").read_text(
        "utf-8"
    )
    # Two settings steer from 0.7071 on, which is within this error.
    printed = eprsteer("check werner.npy --uncertainty 0.004 --prove")[1]
    assert "1 setting cannot steer this state (proved); 3 can. For 2, neither is proved." in printed
    assert "too few" in eprsteer("check resources/examples/werner.csv --prove")[1]
