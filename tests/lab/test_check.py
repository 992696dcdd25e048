import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.lab.check import check_sample
from eprsteer.lab.classify import classify
from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.lab.tables import build_check_records, build_check_table
from eprsteer.lab.verify import find_failed_claims, verify
from eprsteer.results.dataset import joined
from eprsteer.results.netcdf import save
from eprsteer.results.tables import write_csv
from eprsteer.states.ensembles import draw_states
from eprsteer.states.estimate import Sample
from eprsteer.states.measures import compute_chsh
from eprsteer.states.pauli import PAULI
from eprsteer.states.region import Region

KET = np.array([np.cos(0.2), 0, 0, np.sin(0.2)])
ONE_WAY = 0.68 * np.outer(KET, KET) + 0.32 * np.kron(np.diag(KET[[0, 3]] ** 2), np.eye(2) / 2)
SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
WERNER = [p * SINGLET + (1 - p) * np.eye(4) / 4 for p in (0.4, 0.8)]
STATES = np.array(
    [ONE_WAY, *WERNER, *draw_states("rank2", 2, np.random.default_rng(0)), np.diag([1, 0, 0, 0])]
)


def verify_check(result):
    """Whether each state's claims hold, for each steering party."""
    failed = find_failed_claims(result)
    return ~np.transpose(
        [np.any([x for key, x in failed.items() if key[0] == party], 0) for party in ("alice", "bob")]
    )


@pytest.fixture(scope="module")
def result():
    return check_sample(Sample.from_matrices(STATES))


def test_one_way_steering(result):
    assert result.verdict.values[0].tolist() == ["unsteerable", "steerable"]
    assert result.settings.values[0].tolist() == [0, 3]
    assert result.one_way.values[:3].tolist() == ["yes", "no", "no"]


def test_closed_forms_of_a_werner_state(result):
    werner = result.isel(state=2).sel(steerer="bob")
    np.testing.assert_allclose(werner.visibility.sel(m=[2, 3]), np.array([2, 3]) ** -0.5 / 0.8, atol=1e-5)
    assert werner.predicted == pytest.approx(0.8 * np.sqrt(2), abs=1e-5)
    assert werner.concurrence == pytest.approx(0.7)
    assert werner.chsh == pytest.approx(0.8 * np.sqrt(8))


@pytest.mark.parametrize("settings", [None, 4, 9])
def test_a_simulated_experiment_sees_the_predicted_violation(settings):
    rng, shots = np.random.default_rng(0), 10**8
    for record, rho in zip(
        build_check_records(check_sample(Sample.from_matrices(STATES[[0, 3]]), settings)),
        STATES[[0, 3]],
        strict=True,
    ):
        for steerer in ("alice", "bob"):
            if record[steerer]["verdict"] != "steerable" or record[steerer]["settings"] > 8:
                continue
            recipe, value = record[steerer]["recipe"], 0
            assert recipe["settings"] == (settings or record[steerer]["settings"])
            for x, term in enumerate(recipe["terms"]):
                own = np.tensordot(term["steerer_direction"], PAULI[1:], 1) if x else np.eye(2)
                other = np.tensordot(term["steered_direction"], PAULI[1:], 1)
                signs = np.array(list(itertools.product([1, -1], repeat=2)))
                effects = [((np.eye(2) + a * own) / 2, (np.eye(2) + b * other) / 2) for a, b in signs]
                probabilities = [
                    np.trace(rho @ np.kron(*pair[:: 1 if steerer == "alice" else -1])) for pair in effects
                ]
                frequencies = rng.multinomial(shots, np.real(probabilities).clip(0, 1)) / shots
                value += frequencies @ (
                    term["weight"] * signs.prod(axis=1) + term["steerer_weight"] * signs[:, 0]
                )
            assert value == pytest.approx(recipe["predicted"], abs=5e-4)
            assert value > 1.001

            # The best that a hidden state and any answers can do is the bound.
            terms = pd.DataFrame(recipe["terms"])
            answers = np.array([(1, *s) for s in itertools.product([1, -1], repeat=recipe["settings"])])
            resultant = (answers * terms.weight.values) @ np.array(terms.steered_direction.tolist())
            best = (answers @ terms.steerer_weight.values + np.linalg.norm(resultant, axis=1)).max()
            assert 1 - 1e-5 < best <= 1 + 1e-12


def test_slices_join_to_the_whole(result):
    sample = Sample.from_matrices(STATES)
    whole = joined([check_sample(sample[:1]), check_sample(sample[1:])])
    # Rounding decides between equally good recipes, so their terms are left out.
    pd.testing.assert_frame_equal(
        *(build_check_table(one).loc[:, :"predicted"] for one in (whole, result)), atol=1e-6
    )
    assert verify_check(whole).all() and verify(whole).all()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weight", lambda x: 1.01 * x),
        ("predicted", lambda x: x + 0.01),
        ("steered_direction", lambda x: x[..., ::-1]),
        ("witness", lambda x: -x),
        ("verdict", lambda x: "unsteerable"),
        ("steerer_qwp", lambda x: x + 1),
        ("steered_hwp", lambda x: x + 0.01),
        ("recipe_settings", lambda x: x + 1),
        ("visibility", lambda x: 0.999 * x),
        ("visibility", lambda x: np.maximum(x, 1.5)),
        ("tolerated_error", lambda x: 1.01 * x),
        ("counts_needed", lambda x: 0.99 * x),
    ],
)
def test_tampering_with_one_direction_is_caught(result, name, change):
    forged = result.copy(deep=True)
    forged[name].values[4, 1] = change(forged[name].values[4, 1])
    holds = verify_check(forged)
    assert not holds[4, 1]
    assert np.delete(holds, 4, axis=0).all()


def test_an_inflated_inequality_is_caught_though_its_value_fits(result):
    forged = result.assign({name: 1.01 * result[name] for name in ("weight", "steerer_weight", "predicted")})
    np.testing.assert_array_equal(verify_check(forged), result.recipe_settings == 0)


def test_a_visibility_needs_a_witness_with_that_few_settings(result):
    forged = result.copy(deep=True)
    for name in ("visibility", "ladder_witness"):
        forged[name].values[2, :, 0] = forged[name].values[2, :, 1]
    assert verify(forged).tolist() == [k != 2 for k in range(6)]


@pytest.mark.parametrize("name", ["concurrence", "chsh", "repair", "uncertainty", "stated_error"])
def test_tampering_with_a_figure_of_a_state_is_caught(result, name):
    forged = result.copy(deep=True)
    forged[name].values[2] += 0.1
    assert verify(forged).tolist() == [k != 2 for k in range(6)]


def test_verify_makes_the_decision_again_from_the_errors():
    """Two settings violate by 0.131, which is 1.2 σ for the first state and 12 σ for the second."""
    covariance = np.multiply.outer([0.1094**2, 0.01094**2], np.eye(15))
    sample = Sample.from_matrices(
        np.array([WERNER[1]] * 2) + 0j, uncertainty=Region.from_errors(2, covariance=covariance)
    )
    result = check_sample(sample, settings=2)
    assert result.verdict.values[:, 0].tolist() == ["undecided", "steerable"]
    assert verify(result).all()
    np.testing.assert_allclose(result.significance[:, 0], [1.2, 12], rtol=0.01)

    promoted = result.copy(deep=True)
    for name, array in promoted.data_vars.items():
        if "state" in array.dims and name not in ("covariance", "uncertainty", "error", "significance"):
            array.values[0] = array.values[1]
    assert verify(promoted).tolist() == [False, True]
    assert not verify(result.assign(covariance=1e4 * result.covariance)).any()
    assert not verify(result.assign(covariance=-result.covariance)).any()
    assert not verify(result.assign(significance=result.significance + 1)).any()


def test_a_saved_result_keeps_its_errors(tmp_path):
    # Steerable if exact, but also a rounded separable state.
    rho = np.diag([0.98, 0, 0.01, 0.01]) + 0.01 * np.fliplr(np.diag([1, 0, 0, 1]))
    for saved in (check_sample(Sample.from_matrices(rho[None] + 0j)), classify(rho)):
        save(saved, tmp_path / "result.nc")
        assert "steerable" not in check_sample(read_sample(tmp_path / "result.nc")).verdict
    assert (
        "steerable" in check_sample(read_sample(tmp_path / "result.nc", ReadOptions(uncertainty=0))).verdict
    )


def test_other_netcdf_files_are_refused(tmp_path):
    xr.Dataset({"rho": ("x", [1.0])}).to_netcdf(tmp_path / "other.nc")
    with pytest.raises(InputError, match="no variable rho"):
        read_sample(tmp_path / "other.nc")


def test_a_bad_state_is_named_by_its_position_in_the_file():
    sample = Sample.from_matrices(np.concatenate([STATES, 2 * STATES]), lines=10 + np.arange(12))
    with pytest.raises(InputError, match=r"state 6 \(line 16\).*trace is 2.*--select"):
        check_sample(sample[4:])


def test_names_stay_text_in_csv(tmp_path):
    names = np.array(["=1+1", 'a "b", c', "-0.5"], object)
    result = check_sample(replace(Sample.from_matrices(STATES[[2, 2, 2]]), names=names))
    write_csv(build_check_table(result), tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.name[::2].tolist() == ["'=1+1", 'a "b", c', "-0.5"]
    np.testing.assert_allclose(table.margin, result.margin.values.ravel())


@pytest.mark.parametrize(
    ("name", "variable", "verdict"),
    [
        ("jkmw_python.txt", None, "steerable"),
        ("jkmw_julia.txt", None, "steerable"),
        ("jkmw_counts.csv", None, "steerable"),
        ("rigetti_printed.txt", None, "steerable"),
        ("rigetti_paulis.csv", None, "steerable"),
        ("forest_printed.txt", None, "steerable"),
        ("qiskit_repr.txt", None, "steerable"),
        ("qucumber_real.txt", None, "undecided"),
        ("tomographer.mat", "rho_MLE", "steerable"),
    ],
)
def test_published_files(outside_data, name, variable, verdict):
    result = check_sample(read_sample(outside_data / "lab" / name, ReadOptions(variable, select=0)))
    assert (result.verdict == verdict).all()
    assert verify_check(result).all()


def test_a_published_batch_agrees_with_chsh(outside_data):
    path = outside_data / "lab/kwiatlab_batch.mat"
    sample = read_sample(path, ReadOptions("pCalculated", uncertainty=0))
    nonlocal_states = sample[compute_chsh(sample.rho) > 2.05][:5]
    assert len(sample) == 600 and len(nonlocal_states)
    assert (check_sample(nonlocal_states).settings == 2).all()
