import json
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer as library
from eprsteer.experiment.waveplates import compute_plate_directions
from eprsteer.states.pauli import to_theta

COUNTS, EXPERIMENT = "resources/examples/counts.csv", "resources/examples/experiment.csv"
FORMAT_1 = Path(__file__).parents[1] / "released" / "format-1" / "check_counts.nc"


def test_from_the_plan_to_the_p_value_by_every_route(eprsteer):
    code, printed, _ = eprsteer(
        f"check {COUNTS} --efficiency 0.7 -m 3 --out R.nc --out R.csv --template T.csv --json"
    )
    plan, planned = json.loads(printed)[0]["plan"], library.load("R.nc")
    assert code == 0 and plan["detections"] == library.plan(COUNTS, 0.7, 3).detections.item()
    assert pd.read_csv("R.csv")["detections"][0] == pytest.approx(plan["detections"])
    assert eprsteer(f"check {COUNTS} -m 2 --template T.csv")[0] == 0  # still empty, so it may be replaced
    library.simulated_counts(planned, 3000, seed=0).to_csv("T.csv", index=False)
    assert "is not an output of" in eprsteer(f"check {COUNTS} --template T.csv")[2]

    for _ in range(2):
        code, printed, _ = eprsteer(
            "test T.csv --recipe R.nc --misalignment 1 --json -o t.nc -o t.csv --figure t.png"
        )
        assert code == 0
    record, expected = json.loads(printed), library.steering_test("T.csv", planned, 1).p_value.item()
    assert record["verdict"] == "steerable" and record["p_value"] == expected == library.load("t.nc").p_value
    assert pd.read_csv("t.csv")["p_value"][0] == pytest.approx(expected, abs=0, rel=1e-9)
    assert eprsteer("verify t.nc")[0] == eprsteer("verify R.nc")[0] == 0
    library.save(library.load("t.nc").assign(p_value=expected / 10), "t.nc")
    assert eprsteer("verify t.nc")[:2] == (
        1,
        "FAILED: p_value\nt.nc: the p-value and the verdict do not follow from the counts and the scores.\n",
    )
    assert "it is the input" in eprsteer("test T.csv --recipe R.nc --out R.nc")[2]


def test_the_sentence_for_a_paper_names_every_assumption_with_its_value(eprsteer):
    record = json.loads(eprsteer(f"test {EXPERIMENT} --misalignment 1.5 --detector-ratio 1.2 --json")[1])
    assert "1.5°" in record["sentence"] and "at most 1.2" in record["sentence"]
    assert all(each[1:-1] in record["sentence"] for each in record["assumptions"])
    assert (record["misalignment"], record["detector_ratio"]) == (1.5, 1.2)


def test_a_test_loads_no_compiler():
    path = Path(__file__).parents[2] / EXPERIMENT
    code = f"import sys, eprsteer; eprsteer.steering_test({str(path)!r}); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_summary_goes_from_findings_to_assumptions_to_next_steps(eprsteer):
    trials = Path(__file__).parents[1] / "lab" / "inputs" / "trials.csv"
    printed = " ".join(eprsteer(f"test {trials}")[1].split())
    assert re.match(
        r"Alice to Bob: steerable.* S_3 = 0\.94\d+ ± .* weight is at least 0\.\d+.* Assumptions "
        r".* independent and alike.* Next .*--setting-probabilities.* For a paper",
        printed,
    )
    record = json.loads(
        eprsteer(f"test {trials} --setting-probabilities 1/3,1/3,1/3 --confidence 0.95 --json -o t.nc")[1]
    )
    assert (
        record["allows_memory"]
        and "memory" in record["sentence"]
        and "With 95% confidence" in record["methods"]
    )
    assert eprsteer("verify t.nc")[0] == 0


def test_the_misfit_is_called_chance_only_if_it_is(eprsteer):
    printed = eprsteer(f"test {EXPERIMENT}")[1]
    assert "Misfit of the best assemblage: cannot be checked" in printed and "within chance" not in printed
    rows = [[x, a, *b, 500, 500] for x, a, b in product((1, 2), (1, -1), np.eye(3)[:2])]
    table = pd.DataFrame(rows, columns=["setting", "outcome", "bx", "by", "bz", "plus", "minus"])
    table.loc[0, "plus"], table.loc[2, "plus"] = 680, 680
    table.to_csv("T.csv", index=False)
    printed = " ".join(eprsteer("test T.csv --detector-ratio 1")[1].split())
    assert re.search(r"assemblage: χ² = 2\d.\d at 4 degrees of freedom, which is beyond chance", printed)
    assert library.steering_test(table, detector_ratio=1).systematic_error > 0


def test_the_verdicts_line_says_when_it_assumes_fair_sampling(eprsteer):
    pd.read_csv(EXPERIMENT).query("outcome != 0").to_csv("clicks.csv", index=False)
    assert re.search("Alice to Bob: steerable.*assumes fair sampling", eprsteer("test clicks.csv")[1])
    assert "fair sampling" not in eprsteer(f"test {EXPERIMENT}")[1].lower()


@pytest.mark.parametrize("efficiency", [1, 0.95])
def test_a_recipe_of_the_first_release_can_be_tested(eprsteer, efficiency):
    result = library.load(FORMAT_1).isel(state=0).sel(steerer="alice")
    theta, rows = to_theta(result.rho.values @ [1, 1j]), []
    for x, a in product(range(1, result.recipe_settings.item() + 1), (1, -1, 0)):
        n, b = result.steerer_direction.values[x], result.steered_direction.values[x]
        effect = efficiency * np.append(1, a * n) / 2 if a else np.array([1 - efficiency, 0, 0, 0])
        rows.append([x, a, *b, *(round(2000 * effect @ theta @ np.append(1, sign * b)) for sign in (1, -1))])
    pd.DataFrame(rows, columns=["setting", "outcome", "bx", "by", "bz", "plus", "minus"]).to_csv("T.csv")
    assert json.loads(eprsteer(f"test T.csv --recipe {FORMAT_1} --json")[1])["verdict"] == "steerable"


def test_no_plan_says_what_would_steer(eprsteer):
    code, printed, _ = eprsteer(f"check {COUNTS} --efficiency 0.3 -m 3 --template T.csv --out R.nc")
    assert (
        code == 0 and re.search(r"An efficiency above 0\.4\d+ would", printed) and not Path("T.csv").exists()
    )
    assert "Alice to Bob at efficiency 0.3: undecided: no steering was found with 3 settings" in printed
    assert "Alice to Bob without loss: steerable" in printed and "Alice to Bob: " not in printed
    assert "holds no plan" in eprsteer(f"test {EXPERIMENT} --recipe R.nc")[2]
    assert "choose one with --select" in eprsteer("check batch.npy --efficiency 0.5")[2]
    assert "above 0 and at most 1" in eprsteer(f"check {COUNTS} --efficiency 62")[2]


def parse_number_rows(lines):
    return [list(map(float, line.split())) for line in lines if re.fullmatch(r"[\d -]+\.[\d. -]+", line)]


def read_printed_directions(columns):
    """The directions that a reader gets from five printed columns: the components, or the plates."""
    columns = np.array(columns)
    vectors = columns[:, :3]
    return (
        vectors,
        vectors / np.linalg.norm(vectors, axis=1)[:, None],
        compute_plate_directions(columns[:, 3], columns[:, 4]),
    )


@pytest.mark.parametrize("m", [2, 3, 5])
def test_a_recipes_bound_holds_as_printed(eprsteer, m):
    for recipe in eprsteer(f"check {COUNTS} --settings {m}")[1].split("Recipe for")[1:]:
        rows = parse_number_rows(recipe.splitlines())
        c, d = np.array([[row[1], row[2] * (row[0] > 0)] for row in rows]).T
        signs = np.array([s for s in product((1, -1), repeat=len(rows)) if rows[0][0] or s[0] > 0])
        for bob in read_printed_directions([row[-5:] for row in rows]):
            assert 0.999 < (signs @ d + np.linalg.norm(signs * c @ bob, axis=1)).max() <= 1


def test_a_plans_bound_holds_as_printed(eprsteer):
    printed = eprsteer(f"check {COUNTS} --efficiency 0.7 --settings 3 --misalignment 0 --detector-ratio 1")[
        1
    ].split("Plan for")[1]
    cells, _, scores = (
        np.array(parse_number_rows(part.splitlines()))
        for part in re.split("The same on|Each event|The lowest", printed)[:3]
    )
    scores = scores[:, 1:].reshape(-1, 3, 2) * cells[:, 1, None, None] / 2
    for bob in read_printed_directions(cells[:, -5:]):
        strategy_scores = [
            scores[np.arange(len(bob)), np.take(s, cells[:, 0].astype(int) - 1)]
            for s in product(range(3), repeat=3)
        ]
        assert (
            0.999
            < max(
                cell_scores.sum() + np.linalg.norm(cell_scores @ [1, -1] @ bob)
                for cell_scores in strategy_scores
            )
            <= 1
        )
