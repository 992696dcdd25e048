import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer

EXAMPLE = Path(__file__).parents[2] / "resources" / "examples" / "experiment.csv"
TEXT = EXAMPLE.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def clean():
    return eprsteer.steering_test(EXAMPLE)


def table():
    return pd.read_csv(io.StringIO(TEXT))


SAME = {
    "shuffled": lambda: table().sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
    "with an index": lambda: table().to_csv(),
    "semicolons and commas": lambda: table().astype(float).to_csv(index=False, sep=";", decimal=","),
    "titled": lambda: "\ufeffRun 7\r\n# 2 mW\r\n" + TEXT.upper().replace("\n", "\r\n"),
    "named outcomes": lambda: table().replace({"outcome": {1: "+", -1: "-", 0: "none"}}).to_csv(index=False),
    "named settings": lambda: table().replace({"setting": {1: "X", 2: "Y", 3: "Z"}}).to_csv(index=False),
    "wrong directions of Alice's": lambda: table().assign(ax=7, ay="", az=np.arange(9)).to_csv(index=False),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_as_people_save_it(tmp_path, clean, form):
    (tmp_path / "counts.csv").write_bytes(SAME[form]().encode())
    assert eprsteer.steering_test(tmp_path / "counts.csv").p_value == clean.p_value < 1e-7


def test_a_workbook_and_a_data_frame(tmp_path, clean):
    table().to_excel(tmp_path / "counts.xlsx", index=False)
    for source in (tmp_path / "counts.xlsx", table(), table().set_index(["setting", "outcome"])):
        assert eprsteer.steering_test(source).p_value == clean.p_value


def test_without_no_clicks_fair_sampling_is_assumed(clean):
    assert not clean.fair_sampling
    assert eprsteer.steering_test(table().query("outcome != 0")).fair_sampling
    assert eprsteer.steering_test(
        table().assign(plus=lambda t: t.plus * t.outcome**2, minus=lambda t: t.minus * t.outcome**2)
    ).fair_sampling


def test_either_party_can_be_the_untrusted_one(clean):
    mirrored = eprsteer.steering_test(table().rename(columns={"bx": "ax", "by": "ay", "bz": "az"}))
    assert mirrored.attrs["steerer"] == "bob" and mirrored.p_value == clean.p_value
    both = table().assign(ax=lambda t: t.bx, ay=lambda t: t.by, az=lambda t: t.bz)
    exchanged = eprsteer.steering_test(both, steerer="bob")
    assert exchanged.verdict == "steerable" and exchanged.fair_sampling
    assert exchanged.detections == both.query("outcome != 0")[["plus", "minus"]].sum(axis=None).sum()
    with pytest.raises(eprsteer.InputError, match="needs the columns ax, ay, az"):
        eprsteer.steering_test(table(), steerer="bob")


def test_rounded_directions_count_as_misaligned(clean):
    turned = table().assign(bx=lambda t: 0.71 * (t.bx + t.by), by=lambda t: 0.71 * (t.by - table().bx))
    assert clean.direction_rounding == 0
    assert eprsteer.steering_test(turned).direction_rounding == pytest.approx(
        np.degrees(0.005 * 3**0.5), rel=1e-3
    )


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda t: t.drop(index=5), r"setting 2, outcome 0, direction \(0.0000, 1.0000, 0.0000\) is missing"),
        (lambda t: pd.concat([t, t[:1]]), "line 11: setting 1, outcome 1.* is also on line 2"),
        (lambda t: t.assign(plus=t.plus + 0.5), "line 2: .* no whole number"),
        (lambda t: t.assign(plus=-t.plus), "cannot be a count"),
        (lambda t: t.assign(plus=np.nan, minus=np.nan), "is empty: fill in"),
        (lambda t: t.assign(plus=t.plus.where(t.index != 3)), "line 5: expected a finite number"),
        (lambda t: t.assign(plus=0, minus=0), "all its counts are 0"),
        (lambda t: t.rename(columns={"plus": "plus (Hz)"}), "holds rates"),
        (lambda t: t.assign(outcome=t.outcome + 1), "line 2: .*0 for no click"),
        (lambda t: t[t.outcome >= 0], "look like bits"),
        (lambda t: t.assign(bx=2 * t.bx), "lengths"),
        (lambda t: t.drop(columns="bz"), "needs the columns bx, by, bz"),
        (lambda t: t.drop(columns="plus"), "expected a header"),
        (
            lambda t: pd.concat([t.assign(setting=t.setting + 3 * k) for k in range(11)]),
            "limit is 32 settings",
        ),
    ],
)
def test_a_bad_table_is_refused_by_name(change, cause):
    with pytest.raises(eprsteer.InputError, match=cause):
        eprsteer.steering_test(change(table()))


def test_a_table_must_match_its_recipe():
    planned = eprsteer.plan([0, 0.5**0.5, -(0.5**0.5), 0], 0.7, 3)
    counts = eprsteer.simulated_counts(planned, 300, seed=0)
    faults = {
        "setting 3, direction .* are missing": counts[counts.setting < 3],
        "setting 4 is not in the recipe": counts.replace({"setting": {3: 4}}),
        "setting 1 has the direction .*, and the recipe has": counts.assign(bx=counts.by, by=counts.bx),
        "its plan trusts Bob": counts.drop_duplicates(["setting", "outcome"]).rename(
            columns={"setting": "bob_setting"}
        ),
    }
    for cause, faulty in faults.items():
        with pytest.raises(eprsteer.InputError, match=cause):
            eprsteer.steering_test(faulty, planned)
    assert eprsteer.steering_test(counts.round(2), planned).verdict == "steerable"
    with pytest.raises(eprsteer.InputError, match="use `eprsteer test`"):
        eprsteer.classify(EXAMPLE)
