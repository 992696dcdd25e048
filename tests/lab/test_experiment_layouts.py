"""Every layout of the same events must give the same cells and counts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer
from eprsteer.lab.read_experiment import read_recorded

INPUTS = Path(__file__).parent / "inputs"
COUNTS = np.random.default_rng(0).integers(100, 900, (3, 3, 2))  # the axes X, Y, Z; outcome; result
SIGNS, JOINT = (1, -1, 0), ["++", "+-", "-+", "--"]
AXES = {
    "Bloch vectors": dict(zip(["bx", "by", "bz"], np.eye(3), strict=True)),
    "Paulis": {"axis": [*"XYZ"]},
    "sigmas": {"bob_basis": ["σx", "sigma_y", "σz"]},
    "pairs": {"basis": ["XX", "YY", "ZZ"]},
    "polarizations": {"Bob axis": [*"DRH"]},
    "bases": {"basis": ["DA", "RL", "HV"]},
    "plates": {"b_qwp": [45, 0, 0], "b_hwp": [22.5, 22.5, 0]},
    "plates in radians": {"QWP (rad)": np.radians([45, 0, 0]), "HWP (rad)": np.radians([22.5, 22.5, 0])},
}


def make_axis_table(axes="Paulis", outcomes=JOINT, singles=("bob_singles_plus", "bob_singles_minus")):
    coincidences = dict(zip(outcomes, COUNTS[:, :2].reshape(3, 4).T, strict=True))
    totals = dict(zip(singles, COUNTS.sum(axis=1).T, strict=False))
    return pd.DataFrame({"setting": [1, 2, 3]} | AXES[axes] | coincidences | totals)


def make_trial_table(repeat_count=1):
    rows = [(x + 1, SIGNS[a], "XYZ"[x], SIGNS[b]) for x, a, b in np.ndindex(COUNTS.shape)]
    table = pd.DataFrame(rows, columns=["setting", "outcome", "bob_setting", "bob_outcome"])
    table = table.loc[table.index.repeat(repeat_count * COUNTS.ravel())]
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def assert_counts(source, expected=COUNTS, **options):
    recorded = read_recorded(source, **options)
    assert recorded.counts.tolist() == expected.tolist()
    assert recorded.cells.directions == pytest.approx(np.eye(3))
    return recorded


@pytest.mark.parametrize("axes", AXES)
def test_each_notation_of_the_axes(tmp_path, axes):
    make_axis_table(axes).to_csv(tmp_path / "table.csv", index=False)
    assert_counts(tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("outcomes", "singles"),
    [
        (["N++", "N+-", "N-+", "N--"], ["SB+", "SB-"]),
        (["00", "01", "10", "11"], ["singles_b0", "singles_b1"]),
        (["cc_pp", "cc_pm", "cc_mp", "cc_mm"], ["Singles plus", "Singles minus"]),
        (["TT", "TR", "RT", "RR"], ["Bob T singles", "Bob R singles"]),
    ],
)
def test_each_naming_of_the_detectors(tmp_path, outcomes, singles):
    table = make_axis_table(outcomes=outcomes, singles=singles).assign(alice_singles=10**6)
    table.to_excel(tmp_path / "table.xlsx", index=False)
    table.to_json(tmp_path / "table.json", orient="records")
    for source in (table, tmp_path / "table.xlsx", tmp_path / "table.json"):
        assert "alice_singles" in assert_counts(source).notes[-1]


def test_no_clicks_in_columns_of_their_own():
    assert_counts(make_axis_table(singles=[]).assign(**{"N0+": COUNTS[:, 2, 0], "N0-": COUNTS[:, 2, 1]}))


def test_numbered_settings_of_bobs_do_not_get_alices_axes():
    table = make_trial_table().rename(columns={"setting": "bob_setting", "bob_setting": "setting"})
    with pytest.raises(eprsteer.InputError, match="needs the columns bx, by, bz"):
        read_recorded(table)


def test_total_singles_cannot_give_the_no_clicks():
    recorded = assert_counts(make_axis_table(singles=["bob_singles"]), COUNTS[:, :2])
    assert "bob_singles_plus" in " ".join(recorded.notes)


def test_the_singles_say_who_is_trusted():
    table = make_axis_table(outcomes=["++", "-+", "+-", "--"], singles=["alice_singles+", "alice_singles-"])
    assert assert_counts(table).steerer == "bob"


@pytest.mark.parametrize("keys", [["XX", "YY", "ZZ"], [*"XYZ"]])
def test_qiskit_counts(tmp_path, keys):
    histograms = [dict(zip(["00", "01", "10", "11"], x.ravel().tolist(), strict=True)) for x in COUNTS[:, :2]]
    counts = dict(zip(keys, histograms, strict=True))
    for text in (json.dumps(counts), repr(counts), json.dumps({"backend": "a", "counts": counts})):
        (tmp_path / "counts.json").write_text(text)
        assert_counts(tmp_path / "counts.json", COUNTS[:, :2])
    assert_counts(tmp_path / "counts.json", COUNTS[:, :2].mT, steerer="bob")


TRIAL_FORMS = {
    "plain": lambda t: t.to_csv(index=False),
    "indexed": lambda t: t.assign(timestamp=t.index * 0.1).to_csv(),
    "titled": lambda t: (
        "\ufeffRun 7\r\n# 2 mW\r\n" + t.to_csv(index=False, sep=";", lineterminator="\r\n") + "# end\r\n"
    ),
    "aligned": lambda t: t.to_string(index=False),
    "Bell's letters": lambda t: t.set_axis([*"xayb"], axis=1).to_csv(index=False, sep="\t"),
    "named parties": lambda t: t.rename(columns={"setting": "alice_basis", "outcome": "A result"}).to_csv(
        index=False
    ),
    "bits": lambda t: t.assign(
        outcome=t.outcome.map({1: 0, -1: 1, 0: 2}), bob_outcome=(1 - t.bob_outcome) // 2
    ).to_csv(index=False),
    "words": lambda t: t.assign(outcome=t.outcome.map({1: "+", -1: "-", 0: "none"})).to_csv(index=False),
    "undetected": lambda t: pd.concat([t, t[:99].assign(bob_outcome=0)]).to_csv(index=False),
    "results": lambda t: (
        t.rename(columns={"bob_outcome": "result"}).assign(delay=t.index).to_csv(index=False)
    ),
    "bare names": lambda t: t.set_axis(["setting", "Alice", "bob_axis", "Bob"], axis=1).to_csv(index=False),
    "tallied": lambda t: t.value_counts().to_csv(),
}


@pytest.mark.parametrize("form", TRIAL_FORMS)
def test_trials_as_people_save_them(tmp_path, form):
    (tmp_path / "trials.csv").write_bytes(TRIAL_FORMS[form](make_trial_table()).encode())
    assert_counts(tmp_path / "trials.csv")


def test_streamed_trials_have_the_blocks_of_any_other_route(tmp_path, monkeypatch):
    monkeypatch.setattr("eprsteer.formats.trials._BATCH_BYTES", 5000)
    monkeypatch.setattr("eprsteer.formats.trials._BATCH_ROWS", 700)
    table = make_trial_table()
    table.to_csv(tmp_path / "trials.csv", index=False)
    table.to_json(tmp_path / "trials.json", orient="records")
    listed, *streamed = map(assert_counts, (tmp_path / "trials.json", tmp_path / "trials.csv", table))
    assert listed.block_counts.sum(axis=(1, 2, 3))[:3].tolist() == [50, 100, 300]
    for recorded in streamed:
        assert np.array_equal(recorded.block_counts, listed.block_counts)
        assert np.array_equal(recorded.cell_sequence, table.setting - 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,7,X,1", "trial 5001: expected the outcome"),
        ("1,,X,1", "trial 5001"),
        ("1,1,X", "line 5002"),
        ("n/a,1,X,1", "expected a setting"),
        ("1,1,Q,1", "an axis"),
    ],
)
def test_a_damaged_trial_is_refused(tmp_path, line, cause):
    lines = make_trial_table().to_csv(index=False).splitlines()
    (tmp_path / "trials.csv").write_text("\n".join([*lines[:5001], line, *lines[5001:]]))
    with pytest.raises(eprsteer.InputError, match=cause):
        read_recorded(tmp_path / "trials.csv")


def test_polarizer_angles_are_paired():
    recorded = read_recorded(INPUTS / "polariser_counts.txt")
    assert recorded.names == ["0 deg", "45 deg"] and recorded.counts[1].tolist() == [[4167, 839], [865, 4168]]
    assert recorded.cells.directions[1] == pytest.approx([0.5**0.5, 0, 0.5**0.5])


def test_projectors_by_letter():
    rows = [("DARLHV"[2 * x + a], "DARLHV"[2 * x + b], COUNTS[x, a, b]) for x, a, b in np.ndindex(3, 2, 2)]
    table = pd.DataFrame(rows, columns=["alice", "bob", "coincidences"])
    for source in (table, pd.DataFrame({"setting": table.alice + table.bob, "counts": table.coincidences})):
        assert read_recorded(source).counts.tolist() == COUNTS[[0, 2, 1], :2].tolist()
    with pytest.raises(eprsteer.InputError, match="needs both outcomes"):
        read_recorded(table[1:])
    with pytest.raises(eprsteer.InputError, match="same time"):
        read_recorded(table.assign(duration=[1, 2, 2] * 4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(bob_singles_plus=1), "fewer than that detector's"),
        (
            lambda t: t.assign(bob_singles_plus=t["+-"] + t["--"], bob_singles_minus=t["++"] + t["-+"]),
            "ports look swapped",
        ),
        (lambda t: t.assign(**{"++": t["++"] / 7}), "raw whole counts"),
        (lambda t: t.rename(columns={x: f"{x} (Hz)" for x in JOINT}), "holds rates"),
        (lambda t: t.rename(columns={x: f"net {x}" for x in JOINT}), "subtracted"),
        (lambda t: t.drop(columns="axis"), "needs the columns bx, by, bz"),
        (lambda t: t.drop(columns="axis").assign(bob_angle=[0, 45, 90]), "could be the angle of a polarizer"),
        (lambda t: t.assign(bob_theta=[0, 10, 20]), "needs the columns bx, by, bz"),
        (lambda t: pd.concat([t, t[:1]]), "also on line 2"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(change, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        read_recorded(change(make_axis_table()))


@pytest.mark.parametrize(
    ("title", "is_refused"),
    [
        ("# accidentals subtracted", True),
        ("Corrected for background", True),
        ("# no accidentals subtracted", False),
    ],
)
def test_a_title_that_reports_a_subtraction(tmp_path, title, is_refused):
    (path := tmp_path / "table.csv").write_text(f"{title}\n{make_axis_table().to_csv(index=False)}")
    if is_refused:
        with pytest.raises(eprsteer.InputError, match=r"subtracted.*Give the raw whole counts"):
            read_recorded(path)
    else:
        assert_counts(path)


@pytest.mark.parametrize("name", ["trials.csv", "one_row_per_axis.csv"])
def test_the_tomography_reader_refers_to_the_test(name):
    with pytest.raises(eprsteer.InputError, match="use `eprsteer test`"):
        eprsteer.read_sample(INPUTS / name)


def test_laboratory_files():
    verdicts = {
        "one_row_per_axis.csv": "steerable",
        "one_row_per_axis_local.csv": "undecided",
        "polariser_counts.txt": "steerable",
    }
    assert {name: eprsteer.steering_test(INPUTS / name).verdict.item() for name in verdicts} == verdicts
    with pytest.raises(eprsteer.InputError, match="accidentals"):
        eprsteer.steering_test(INPUTS / "polariser_angles.txt")
