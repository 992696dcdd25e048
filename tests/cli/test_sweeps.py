"""Files with a column for a swept parameter."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eprsteer as library
from eprsteer.errors import InputError
from eprsteer.lab.check import check_sample
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.plots.sweep import plot_sweep
from eprsteer.states.pauli import to_theta

BASES = ("HV", "DA", "RL")
SETTINGS = [a + b for left in BASES for right in BASES for a in left for b in right]
ANGLES, VISIBILITIES = [0, 10, 22.5], np.array([0.2, 0.7, 0.9])
STATES = np.array([library.make_state("werner", p=p) for p in VISIBILITIES])
ENTRIES = [f"rho{i}{j}" for i in range(4) for j in range(4)]


@pytest.fixture
def sweep_table(simulated_counts):
    counts = simulated_counts(STATES, 4000, np.random.default_rng(0)).astype(int)
    return pd.DataFrame({"angle": np.repeat(ANGLES, 36), "setting": SETTINGS * 3, "counts": counts.ravel()})


def read_table(table, directory, **options):
    table.to_csv(directory / "sweep.csv", index=False)
    return read_sample(directory / "sweep.csv", ReadOptions(**options))


def test_each_value_gives_the_state_of_its_rows_alone(sweep_table, tmp_path):
    sweep = read_table(sweep_table, tmp_path)
    assert (sweep.parameter.tolist(), sweep.parameter_name) == (ANGLES, "angle")
    for index, (_, rows) in enumerate(sweep_table.groupby("angle")):
        single = read_table(rows.drop(columns="angle"), tmp_path)
        assert single.parameter is None
        np.testing.assert_array_equal(sweep.rho[index], single.rho[0])
        np.testing.assert_array_equal(sweep.region.covariance[index], single.region.covariance[0])


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: x.sort_values("setting", kind="stable"),
        lambda x: x[["setting", "counts", "angle"]],
        lambda x: x.assign(angle=x.angle.where(x.angle != x.angle.shift())),
        lambda x: x.assign(angle=x.angle.astype(str) + " mW"),
        lambda x: x.assign(run=np.repeat([1, 2, 3], 36))[["run", "angle", "setting", "counts"]],
        lambda x: x.assign(temperature=np.repeat([20.1, 20.4, 20.2], 36)),
        lambda x: x.assign(**{"time (s)": np.repeat([10, 20, 5], 36)}),
        lambda x: x.rename(columns={"angle": "storage time (us)"}),
        lambda x: x.pivot(index="angle", columns="setting", values="counts").reset_index(),
    ],
)
def test_other_arrangements_give_the_same_sweep(sweep_table, tmp_path, rearrange):
    expected, actual = read_table(sweep_table, tmp_path), read_table(rearrange(sweep_table), tmp_path)
    assert actual.parameter.tolist() == ANGLES
    np.testing.assert_allclose(actual.rho, expected.rho, atol=1e-9)


def test_a_long_sweep_keeps_identical_rows_of_different_states(sweep_table, tmp_path):
    first = sweep_table[:36]
    sweep = read_table(pd.concat([first.assign(angle=angle) for angle in range(120)]), tmp_path)
    assert sweep.parameter.tolist() == list(range(120))
    np.testing.assert_allclose(sweep.rho, np.tile(read_table(first, tmp_path).rho, (120, 1, 1)))


def test_pauli_means_can_be_swept(tmp_path):
    products = [a + b for a in "IXYZ" for b in "IXYZ"][1:]
    means = to_theta(STATES).reshape(3, 16)[:, 1:].ravel()
    table = pd.DataFrame(
        {"delay": np.repeat(ANGLES, 15), "pauli": products * 3, "mean": means, "error": 0.01}
    )
    np.testing.assert_allclose(read_table(table, tmp_path).rho, STATES, atol=1e-12)


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda x: x[:-30], {}, r"angle = 22\.5: "),
        (lambda x: pd.concat([x, x[40:41]]), {}, r"angle = 10\.0: line \d+: .. is also on line"),
        (lambda x: x.assign(angle=x.angle.where(x.index != 36)), {}, "line 38: .*swept column 1.*blank cell"),
        (lambda x: x.assign(angle=["#REF!", *x.angle[1:]]), {}, "line 2: .*swept column 1.*#REF!"),
        (lambda x: x.rename(columns={"angle": "channel"}), {}, "is also on line"),
        (lambda x: x, {"sweep": "power"}, "--sweep power names no single column.*1 angle"),
    ],
)
def test_a_damaged_sweep_is_refused_with_its_value(sweep_table, tmp_path, damage, options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(damage(sweep_table), tmp_path, **options)


def test_the_option_splits_by_text_and_by_shots(sweep_table, tmp_path):
    named = read_table(sweep_table.assign(angle=np.repeat(["a", "b", "c"], 36)), tmp_path, sweep="angle")
    assert named.names.tolist() == ["a", "b", "c"] and named.parameter is None
    rows = [
        (x, a + b, outcome)
        for x in (1, 2)
        for a in "XYZ"
        for b in "XYZ"
        for outcome in ("00", "01", "10", "11") * 5
    ]
    shots = pd.DataFrame(rows, columns=["herald", "basis", "outcome"])
    with pytest.raises(InputError, match="weight or select"):
        read_table(shots, tmp_path)
    assert read_table(shots, tmp_path, sweep="herald").parameter.tolist() == [1, 2]


def test_matrices_take_a_leading_column_or_the_named_one(tmp_path):
    table = pd.DataFrame(STATES.real.reshape(3, 16), columns=ENTRIES)
    table.insert(0, "angle", ANGLES)
    table.insert(0, "run", [1, 2, 3])
    table["power"] = [5, 7, 6]
    assert read_table(table, tmp_path).parameter.tolist() == ANGLES
    assert read_table(table, tmp_path, sweep="power").parameter.tolist() == [5, 7, 6]
    assert read_table(table.drop(columns="angle"), tmp_path).parameter is None
    blocks = pd.DataFrame(STATES.real.reshape(12, 4), columns=["HH", "HV", "VH", "VV"])
    blocks.insert(0, "angle", np.repeat(ANGLES, 4))
    assert read_table(blocks, tmp_path).parameter.tolist() == ANGLES
    np.savez(tmp_path / "sweep.npz", rho=STATES, angle=ANGLES, other=[1, 2])
    sample = read_sample(tmp_path / "sweep.npz", ReadOptions(sweep="angle", select="1:"))
    assert sample.parameter.tolist() == ANGLES[1:]
    with pytest.raises(InputError, match="each of 3 states"):
        read_sample(tmp_path / "sweep.npz", ReadOptions(sweep="other"))


def test_a_large_file_of_matrices_needs_the_option(tmp_path):
    table = pd.DataFrame(np.tile(STATES[0].real.ravel(), (2500, 1)), columns=ENTRIES)
    table.insert(0, "angle", np.arange(2500) / 8)
    assert read_table(table[:2000], tmp_path).parameter.tolist() == table.angle[:2000].tolist()
    assert read_table(table, tmp_path).parameter is None
    assert read_table(table, tmp_path, sweep="angle").parameter.tolist() == table.angle.tolist()


def test_error_bars_match_the_scatter_of_repeated_experiments(simulated_counts, tmp_path):
    counts = simulated_counts(np.tile(STATES[1], (60, 1, 1)), 4000, np.random.default_rng(1)).astype(int)
    table = pd.DataFrame(
        {"delay": np.repeat(np.arange(60), 36), "setting": SETTINGS * 60, "counts": counts.ravel()}
    )
    result = check_sample(read_table(table, tmp_path)).sel(m=3, steerer="bob")
    for name, expected in (("concurrence", 0.55), ("chsh", 0.7 * 8**0.5), ("visibility", 3**-0.5 / 0.7)):
        error = result[f"{name}_error"].mean().item()
        assert 0.7 < result[name].std().item() / error < 1.3
        assert abs(result[name].mean() - expected) < 2 * error


def test_check_gives_a_table_and_a_plot(eprsteer, sweep_table):
    sweep_table.rename(columns={"angle": "$a^^b$"}).to_csv("sweep.csv", index=False)
    code, printed, _ = eprsteer("check sweep.csv -o a.csv -o a.nc --figure a.png")
    assert code == 0 and "$a^^b$" in printed and "±" in printed and eprsteer("verify a.nc")[0] == 0
    table = pd.read_csv("a.csv").query("steerer == 'alice'")
    assert table.parameter.tolist() == ANGLES and table.verdict.tolist() == [
        "unsteerable",
        *["steerable"] * 2,
    ]
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    points, _, (bars,) = plot_sweep(library.load("a.nc")).axes[0].containers[0]
    np.testing.assert_allclose(points.get_xydata().T, [ANGLES, table.concurrence])
    np.testing.assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], 2 * table.concurrence_error)
    records = json.loads(eprsteer("check a.nc --json")[1])
    assert [record["parameter"] for record in records] == ANGLES
    np.testing.assert_allclose(
        [x["alice"]["visibility_error"]["3"] for x in records], table.visibility_error_m3
    )
