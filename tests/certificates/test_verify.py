import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from eprsteer.certificates.layout import witness_of
from eprsteer.errors import InputError
from eprsteer.lab.classify import classify
from eprsteer.lab.verify import verify
from eprsteer.results.dataset import joined
from eprsteer.states.ensembles import draw_states
from eprsteer.verdicts.best import best_measurements
from eprsteer.verdicts.radius import critical_radius

PPT, ENSEMBLE, WITNESS, MANY, UNDECIDED = range(5)


def test_every_kind_of_evidence_passes(classified):
    kinds = ["positive partial transpose", "ensemble", "witness", "many-setting witness", "none"]
    assert classified.evidence.values.tolist() == kinds
    assert verify(classified).tolist() == [True] * 5


def test_results_survive_selection_joining_and_netcdf(classified, tmp_path):
    mixed = joined([classified.isel(state=[MANY, PPT]), classified.isel(state=[ENSEMBLE, MANY])])
    mixed.to_netcdf(tmp_path / "result.nc")
    assert verify(xr.load_dataset(tmp_path / "result.nc")).tolist() == [True] * 4
    assert verify(classified.isel(state=ENSEMBLE)).tolist() == [True]
    assert [len(witness_of(classified, k)[0]) for k in (WITNESS, MANY)] == [2, classified.settings[MANY]]


def roll_axes(values):
    return np.roll(values, 1, axis=-1)


TAMPERING = [
    (PPT, "verdict", lambda _: "steerable"),
    (PPT, "margin", lambda margin: 2 * margin),
    (PPT, "lower", lambda _: 2.0),
    (ENSEMBLE, "verdict", lambda _: "steerable"),
    (ENSEMBLE, "verdict", lambda _: "undecided"),
    (ENSEMBLE, "lower", lambda _: 1.14),  # R is 0.5 / 0.44
    (ENSEMBLE, "margin", lambda margin: 1.01 * margin),
    (ENSEMBLE, "ensemble_size", lambda size: size - 1),
    (ENSEMBLE, "ensemble_size", lambda _: 0),
    (ENSEMBLE, "ensemble_start", lambda _: 10**6),
    (WITNESS, "verdict", lambda _: "unsteerable"),
    (WITNESS, "verdict", lambda _: "undecided"),
    (WITNESS, "verdict", lambda _: "Steerable"),
    (WITNESS, "directions", roll_axes),
    (WITNESS, "directions", lambda directions: 1.01 * directions),
    (WITNESS, "witness", lambda witness: 1.01 * witness + 0.01 * (witness != 0)),
    (WITNESS, "witness", lambda witness: 0 * witness),
    (WITNESS, "offset", lambda offset: offset + [0, 0.1, 0, 0]),  # noqa: RUF005
    (WITNESS, "settings", lambda _: 1),
    (WITNESS, "upper", lambda upper: 0.999 * upper),
    (WITNESS, "upper", lambda _: -1.0),
    (WITNESS, "margin", lambda margin: 1.01 * margin),
    (MANY, "settings", lambda _: 8),
    (MANY, "many_size", lambda size: size - 1),
    (MANY, "upper", lambda _: 0.98),  # R is 0.5 / 0.51
    (UNDECIDED, "verdict", lambda _: "steerable"),
    (UNDECIDED, "verdict", lambda _: "unsteerable"),
]


@pytest.mark.parametrize(("state", "name", "change"), TAMPERING)
def test_tampering_fails_that_state_alone(classified, state, name, change):
    classified[name].values[state] = change(classified[name].values[state])
    assert verify(classified).tolist() == [k != state for k in range(5)]


@pytest.mark.parametrize(
    ("state", "name", "change"),
    [
        (ENSEMBLE, "ensemble_weight", lambda weight: 1.001 * weight),
        (ENSEMBLE, "ensemble_weight", lambda weight: -weight),
        (ENSEMBLE, "ensemble_weight", lambda _: np.nan),
        (ENSEMBLE, "ensemble_bloch", lambda bloch: 1.001 * bloch),
        (ENSEMBLE, "ensemble_bloch", lambda _: np.nan),
        (MANY, "many_directions", roll_axes),
        (MANY, "many_witness", lambda witness: -witness),
        (MANY, "many_witness", lambda _: np.nan),
    ],
)
def test_tampering_with_one_pool_entry_is_caught(classified, state, name, change):
    row = classified[name.split("_")[0] + "_start"].values[state]
    classified[name].values[row] = change(classified[name].values[row])
    assert verify(classified).tolist() == [k != state for k in range(5)]


def test_a_certificate_does_not_fit_another_state(classified):
    """All five share one ρ_B, so only the inequalities can tell."""
    classified.rho.values[:] = classified.rho.values[[WITNESS, MANY, ENSEMBLE, ENSEMBLE, PPT]]
    assert not verify(classified).any()


@pytest.mark.parametrize("name", ["rho", "lower", "upper", "margin", "directions", "witness", "offset"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_non_finite_number_fails(classified, name, bad):
    classified[name].values.reshape(5, -1)[:, -1] = bad
    assert not verify(classified).any()


def test_a_matrix_that_is_no_state_fails(classified):
    classified.rho.values[:] *= 2
    assert not verify(classified).any()


@pytest.mark.parametrize("steerer", ["alice", "bob"])
@pytest.mark.parametrize("ensemble", ["ginibre", "rank1", "rank2"])
def test_best_measurements_pass_and_a_better_claim_does_not(ensemble, steerer):
    result = best_measurements(draw_states(ensemble, 20, np.random.default_rng(1)), 4, steerer=steerer)
    assert verify(result).all()
    assert not verify(result.assign(visibility=result.visibility * 0.9999)).any()
    assert not verify(result.assign_attrs(steerer={"alice": "bob", "bob": "alice"}[steerer])).any()


def test_a_narrowed_bracket_fails():
    result = critical_radius(draw_states("rank2", 2, np.random.default_rng(2)), width=0.02)
    assert verify(result).all()
    assert not verify(result.assign(lower=result.upper)).any()
    assert not verify(result.assign(upper=result.lower)).any()


def test_what_is_no_result_is_refused(classified):
    for bad in (np.eye(4), xr.Dataset(), classified.drop_vars("offset"), classified.isel(axis=[0, 1])):
        with pytest.raises(InputError):
            verify(bad)
    with pytest.raises(InputError, match="no states"):
        verify(classified.isel(state=[]))


def test_the_checker_loads_no_solver(classified, tmp_path):
    classified.to_netcdf(tmp_path / "result.nc")
    code = "import sys, eprsteer; eprsteer.verify(eprsteer.load(sys.argv[1])); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "result.nc"], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numba", "cvxpy", "eprsteer.search", "eprsteer.states.filter"} & set(loaded.split())


def test_the_check_in_the_manual_agrees(classified, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "certificates.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], namespace)
    random = classify(draw_states("ginibre", 12, np.random.default_rng(4)), steerer="bob")
    assert "ensemble of clouds" in random.evidence
    forged = classified.isel(state=[ENSEMBLE, WITNESS, MANY])
    forged.rho.values[:] = classified.rho.values[[WITNESS, ENSEMBLE, ENSEMBLE]]
    forged.verdict.values[:] = "undecided"
    for result in (classified.isel(state=slice(UNDECIDED)), random, forged):
        result.to_netcdf(tmp_path / "result.nc")
        verdicts = [namespace["verdict"](tmp_path / "result.nc", k) for k in range(result.sizes["state"])]
        assert verdicts == result.verdict.values.tolist()
