"""Results under xarray's own operations."""

import numpy as np
import pytest
import xarray as xr

import eprsteer
from eprsteer.lab.check import check_sample
from eprsteer.states.ensembles import draw_states
from eprsteer.states.estimate import Sample
from eprsteer.verdicts.uncertainty import Statistical

KET = np.array([np.cos(0.2), 0, 0, np.sin(0.2)])
ONE_WAY = 0.68 * np.outer(KET, KET) + 0.32 * np.kron(np.diag(KET[[0, 3]] ** 2), np.eye(2) / 2)
STATES = np.array([ONE_WAY, *draw_states("ginibre", 7, np.random.default_rng(0))])
CALLS = {
    "classify": eprsteer.classify,
    "radius": lambda rho, **options: eprsteer.critical_radius(rho, 0.05, **options),
    "best": lambda rho, **options: eprsteer.best_measurements(rho, 3, **options),
    "visibility": lambda rho, **options: eprsteer.visibility(rho, np.eye(3), **options),
}


@pytest.fixture(scope="module")
def checked():
    return check_sample(Sample.from_matrices(STATES))


@pytest.fixture(scope="module", params=[*CALLS, "check", "loaded"])
def result(request, checked, tmp_path_factory):
    if request.param == "loaded":
        eprsteer.save(eprsteer.classify(STATES), path := tmp_path_factory.mktemp("saved") / "result.nc")
        return eprsteer.load(path)
    return checked if request.param == "check" else CALLS[request.param](STATES)


def get_visibility_bound(result):
    return result["upper" if "upper" in result else "visibility"]


def test_a_table_has_one_row_per_state(result):
    table = result.to_dataframe()
    assert len(table) == 8 * result.sizes.get("steerer", 1) * result.sizes.get("m", 1)
    np.testing.assert_array_equal(
        table[get_visibility_bound(result).name].values[:: result.sizes.get("m", 1)],
        get_visibility_bound(result).values.ravel(),
    )
    assert len(result.isel(state=3).to_dataframe()) == len(table) / 8
    assert len(result[["offset"]].to_dataframe()) == result.offset.size


def test_filtering_keeps_certificates_and_types(result):
    mask = xr.DataArray(np.arange(8) % 3 == 0, dims="state")
    filtered = result.where(mask, drop=True)
    assert filtered.identical(result.isel(state=[0, 3, 6]))
    assert eprsteer.verify(filtered).tolist() == [True] * 3
    masked = result.where(mask)
    assert masked.nbytes < 3 * result.nbytes
    np.testing.assert_array_equal(eprsteer.verify(masked), mask)


@pytest.mark.parametrize("join", [eprsteer.joined, lambda parts: xr.concat(parts, "state", data_vars="all")])
def test_parts_join_to_the_whole(result, join):
    combined = join([result.isel(state=slice(3)), result.isel(state=slice(3, None))])
    assert combined.equals(result)
    assert eprsteer.verify(join([result.isel(state=0), result.isel(state=5)])).tolist() == [True] * 2
    assert eprsteer.verify(result.sortby(-result.rho.isel(row=0, column=0, complex=0))).all()


@pytest.mark.parametrize("call", CALLS.values())
def test_joined_results_keep_their_steering_parties(call):
    alice, bob = call(STATES[:2]), call(STATES[:1], steerer="bob")
    both = eprsteer.joined([alice, bob])
    assert both.steering_party.values.tolist() == ["alice", "alice", "bob"] and "steerer" not in both.attrs
    assert eprsteer.verify(both).all() and eprsteer.verify(both.isel(state=2)).all()
    assert not eprsteer.verify(both.assign(steering_party=("state", ["bob", "bob", "alice"]))).any()


def test_xarray_cannot_label_bobs_results_as_alices():
    both = xr.concat([CALLS["best"](STATES, steerer=party) for party in ("alice", "bob")], "state")
    assert "steerer" not in both.attrs and eprsteer.verify(both).all()


def test_one_direction_of_a_check_is_a_result(checked):
    alice, bob = checked.sel(steerer="alice"), checked.sel(steerer="bob")
    parts = [bob, checked.sel(steerer="bob", drop=True), checked.sel(steerer=["bob"]), checked.sel(m=3)]
    for part in [
        *parts,
        checked.sel(steerer=["bob", "alice"]),
        checked.where(checked.steerer == "bob", drop=True),
    ]:
        assert eprsteer.verify(part).all()
    both = eprsteer.joined([alice, bob])
    assert both.steering_party.values.tolist() == ["alice"] * 8 + ["bob"] * 8 and eprsteer.verify(both).all()


def test_results_with_different_errors_join_and_different_kinds_do_not():
    exact, noisy = (eprsteer.classify(ONE_WAY, errors) for errors in (0, Statistical(0.01 * np.eye(15))))
    both = eprsteer.joined([exact, noisy])
    assert both.verdict.values.tolist() == ["unsteerable", "undecided"] and eprsteer.verify(both).all()
    with pytest.raises(eprsteer.InputError, match="differ in setting"):
        eprsteer.joined(eprsteer.best_measurements(ONE_WAY, m) for m in (2, 3))
    with pytest.raises(eprsteer.InputError, match=r"differ in .*verdict"):
        eprsteer.joined([exact, CALLS["radius"](ONE_WAY)])


@pytest.mark.parametrize("call", [*CALLS.values(), eprsteer.predict])
def test_kets_and_grids_are_batches(call):
    kets = np.linalg.eigh(STATES[:6])[1][..., 0]
    rho = kets[:, :, None] * kets[:, None].conj()
    expected = get_visibility_bound(call(rho)).values
    for batch in (rho.reshape(2, 3, 4, 4), kets, kets[..., None], kets.reshape(2, 3, 4)):
        np.testing.assert_allclose(get_visibility_bound(call(batch)), expected, rtol=0.05)
    np.testing.assert_allclose(get_visibility_bound(call(kets[0])), expected[:1], rtol=0.05)
    with pytest.raises(eprsteer.InputError, match="shape of a ket, but the norm"):
        call(rho[0, :3])


def test_what_goes_with_each_state_may_come_in_its_grid():
    grid, errors = STATES[:6].reshape(2, 3, 4, 4), np.arange(6).reshape(2, 3) / 1e4
    np.testing.assert_array_equal(eprsteer.classify(grid, errors).uncertainty, errors.ravel())
    directions = 100 * np.random.default_rng(0).normal(size=(2, 3, 2, 3))
    flat = eprsteer.visibility(STATES[:6], directions.reshape(6, 2, 3))
    assert eprsteer.visibility(grid, directions).identical(flat)
