"""`eprsteer check` with each party's efficiency, and the order of its summary."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer as library

COUNTS = "resources/examples/lossy_werner.csv"
EFFICIENCIES = "--alice-efficiency 0.3 --bob-efficiency 0.0025"


def test_the_one_way_case_of_tischler_et_al_is_conclusive(eprsteer):
    """PRL 121, 100401: a Werner parameter of 0.951, and an efficiency of 0.0025 on the lossy side."""
    np.save("werner.npy", library.make_state("werner", p=0.951))
    for arguments in (COUNTS, "werner.npy --uncertainty 0.002"):
        code, printed, _ = eprsteer(f"check {arguments} {EFFICIENCIES} -o a.nc -o a.csv")
        assert code == 0 and eprsteer("verify a.nc")[0] == 0
        assert "Alice to Bob at efficiency 0.3: steerable with 4 settings" in printed
        assert "Bob to Alice at efficiency 0.0025: unsteerable with all POVMs" in printed
        assert "One-way: yes, only Alice steers Bob. Bob cannot steer with any POVM." in printed
        assert "Fair sampling" not in printed and "Recipe" not in printed
        assert pd.read_csv("a.csv").efficiency.tolist() == [0.3, 0.0025]
    assert "One-way: no" in eprsteer(f"check {COUNTS}")[1]
    # An error of 0.01 per entry contains pure states, which steer at any efficiency.
    assert "One-way: undecided" in eprsteer(f"check werner.npy {EFFICIENCIES}")[1]


def test_the_manual_prints_what_it_shows(eprsteer):
    manual = (Path(__file__).parents[2] / "docs/loss.md").read_text("utf-8")
    steps = re.search(r"```console\n(.*?)```", manual, re.DOTALL)[1].split("$ eprsteer ")[1:]
    assert len(steps) == 2
    for arguments, *shown in map(str.splitlines, steps):
        assert set(shown) - {"..."} <= set(eprsteer(arguments)[1].splitlines())


def test_each_efficiency_belongs_to_its_party_and_agrees_with_classify(eprsteer):
    (record,) = json.loads(eprsteer(f"check {COUNTS} --alice-efficiency 0.0025 --json -o a.nc")[1])
    assert (record["alice"]["efficiency"], record["bob"]["efficiency"]) == (0.0025, 1)
    assert record["alice"]["verdict"] == library.classify(COUNTS, efficiency=0.0025).verdict == "unsteerable"
    assert record["one_way"] and record["bob"]["recipe"]["settings"] == 2 and not record["alice"]["recipe"]
    result = library.load("a.nc")
    assert library.verify(result).all()
    assert not library.verify(result.assign(efficiency=result.efficiency.clip(min=0.3))).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--bob-efficiency 25", "--bob-efficiency must be one number in (0, 1], got 25"),
        ("--alice-efficiency 0", "--alice-efficiency must be"),
        ("--bob-efficiency 0.2 --efficiency 0.6", "--efficiency and --steerer instead"),
        ("--bob-efficiency 0.2 --settings 3", "neither --settings"),
    ],
)
def test_bad_efficiencies_are_refused(eprsteer, options, cause):
    code, _, message = eprsteer(f"check {COUNTS} {options}")
    assert code == 2 and cause in message


@pytest.mark.parametrize("name", ["counts.csv", "werner.csv"])
def test_the_summary_gives_findings_then_assumptions_then_next_steps(eprsteer, name):
    printed = eprsteer(f"check resources/examples/{name}")[1]
    assert printed.splitlines()[2].startswith("Alice to Bob: ")
    markers = [
        "Bob to Alice: ",
        "\nAssumptions\n",
        "Fair sampling",
        "Errors: ",
        "\nNext steps\n",
        "eprsteer verify",
    ]
    positions = [printed.index(marker) for marker in markers]
    assert positions == sorted(positions)
