"""Verdicts and brackets at a detection efficiency. For the singlet, the critical radius is 1 − ε/2."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import eprsteer
from eprsteer.certificates.algebra import States
from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.lossy_errors import compute_cap_excess
from eprsteer.certificates.lossy_evidence import LossyEvidence
from eprsteer.certificates.lossy_models import (
    compute_inradius,
    compute_positivity_radius,
    compute_visibility_factors,
)
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import build_diagonal_states, to_theta
from eprsteer.states.region import SIGMAS
from eprsteer.states.solids import PLATONIC
from eprsteer.verdicts.lossy_proposals import propose_model, start_search
from eprsteer.verdicts.uncertainty import Statistical

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2 + 0j
NOISY = 0.85 * SINGLET + 0.15 * draw_states("rank2", 1, np.random.default_rng(3))[0]
ANISOTROPIC = build_diagonal_states(np.array([[0.1, 0, 0.1]]), -np.array([[0.72, 0.66, 0.5]]))[0]


def make_werner_state(p):
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def apply_bob_filter(rho, matrix):
    operator = np.kron(np.eye(2), matrix)
    filtered = operator @ rho @ operator.conj().T
    return filtered / filtered.trace()


@cache
def get_noisy_bracket():
    return eprsteer.critical_radius(NOISY, 0.012, efficiency=0.6)


@pytest.mark.parametrize("efficiency", [1e-6, 0.0025, 0.05, 0.6, 0.9999])
def test_the_singlets_bracket_contains_the_closed_form(efficiency):
    result = eprsteer.critical_radius(SINGLET, efficiency=efficiency)
    lower, upper = result.lower.item(), result.upper.item()
    assert lower <= 1 - efficiency / 2 <= upper <= lower + 0.005
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize("efficiency", [0.05, 0.6, 0.999])
def test_a_response_model_approaches_the_closed_form_from_below(efficiency):
    """The cap model is exact for these states, so the numerical model is requested directly."""
    rho = apply_bob_filter(SINGLET, np.array([[1, 0.3j], [0.2, 0.4]]))[None]
    form = compute_canonical_form(rho)
    evidence = LossyEvidence(Evidence(States.from_matrices(rho)), np.array([efficiency]))
    search = start_search(form, efficiency)
    search.improve()
    assert propose_model(evidence, 0, form, search, 1, 0)
    assert 0 < 1 - efficiency / 2 - evidence.model_radius[0] < 0.005


def test_the_bracket_agrees_with_the_conic_solver_for_fixed_axes():
    result, axes = get_noisy_bracket(), PLATONIC[16]
    fixed = eprsteer.visibility(NOISY, axes, 0.6)
    inradius = -ConvexHull(np.vstack([axes, -axes])).equations[:, 3].max()
    assert result.vertex_size > 0 and result.reached
    assert inradius * fixed.lower < result.lower < result.upper < fixed.lower * 1.01
    assert result.lower < fixed.upper


def test_the_conic_solver_confirms_a_merged_witness():
    result = eprsteer.classify(NOISY, 0, efficiency=0.23)
    assert result.verdict == "steerable" and 6 < result.settings <= 32
    assert eprsteer.visibility(NOISY, result.lossy_directions.values, 0.23).lower <= result.upper < 1


def test_a_filter_of_the_steered_party_and_a_swap_keep_the_bracket():
    filtered = apply_bob_filter(NOISY, np.array([[1, 0.5j], [0.1, 0.2]]))
    swapped = filtered.reshape(2, 2, 2, 2).transpose(1, 0, 3, 2).reshape(4, 4)
    result, expected = (
        eprsteer.critical_radius(swapped, 0.012, steerer="bob", efficiency=0.6),
        get_noisy_bracket(),
    )
    assert eprsteer.verify(result).all()
    assert max(result.lower, expected.lower) < min(result.upper, expected.upper)


@pytest.mark.parametrize(
    "edit",
    [
        lambda x: x.assign(efficiency=x.efficiency + 0.02),
        lambda x: x.assign(efficiency=x.efficiency - 0.02),
        lambda x: x.assign(efficiency=x.efficiency * np.nan),
        lambda x: x.assign(facet_size=x.facet_size - 1),
        lambda x: x.assign(hidden_size=x.hidden_size - 1),
        lambda x: x.assign(hidden_bloch=x.hidden_bloch * 1.01),
        lambda x: x.assign(vertex_scores=x.vertex_scores * np.nan),
        lambda x: x.assign(lossy_directions=x.lossy_directions * 1.01),
        lambda x: x.assign(lossy_offset=x.lossy_offset * 0.9, upper=x.upper - 0.002),
        lambda x: x.assign(
            vertex_position=x.vertex_position * 1.005,
            model_radius=x.model_radius * 1.005,
            lower=x.lower * 1.005,
        ),
    ],
)
def test_a_forged_certificate_is_refuted(edit):
    assert eprsteer.verify(get_noisy_bracket()).all()
    assert not eprsteer.verify(edit(get_noisy_bracket())).any()


def test_facets_must_enclose_the_origin():
    octahedron = np.array([[x, y, z] for x in (0, 3) for y in (1, 4) for z in (2, 5)], float)
    assert compute_inradius(np.eye(3), octahedron) == pytest.approx(3**-0.5)
    for facets in (octahedron[:-1], octahedron[[0, 0]], np.array([[0.0, 1, 2], [0, 2, 1]]), octahedron + 1):
        assert compute_inradius(np.eye(3), facets) == 0


def test_the_positivity_radius_is_the_visibility_of_the_best_single_setting():
    rho = np.array([*draw_states("rank3", 20, np.random.default_rng(0)), ANISOTROPIC, SINGLET])
    radius = compute_positivity_radius(States.from_matrices(rho))
    expected = eprsteer.best_measurements(rho, 1).visibility.values
    assert (radius <= expected + 1e-12).all()
    np.testing.assert_allclose(radius, expected, rtol=1e-9)


@pytest.mark.parametrize("efficiency", [0.15, 0.4, 0.8])
def test_werner_verdicts_follow_the_closed_form(efficiency):
    boundary = 1 - efficiency / 2
    result = eprsteer.classify(
        [make_werner_state(boundary + x) for x in (-1e-6, 0.02)], 0, efficiency=efficiency
    )
    assert result.verdict.values.tolist() == ["unsteerable", "steerable"]
    assert result.settings[1] > 1 / efficiency and not result.all_povms.any()
    assert eprsteer.verify(result).all()


def test_an_error_that_reaches_across_the_boundary_gives_no_verdict():
    """An error δ per entry contains the Werner states within 2δ of p."""
    rho = [make_werner_state(0.75 + x) for x in (-0.02, 0.02)]
    assert eprsteer.classify(rho, 0.0005, efficiency=0.5).verdict.values.tolist() == [
        "unsteerable",
        "steerable",
    ]
    result = eprsteer.classify(rho, 0.0101, efficiency=0.5)
    assert (result.verdict == "undecided").all() and eprsteer.verify(result).all()


def test_loss_never_removes_a_lossless_model():
    rho = draw_states("rank3", 12, np.random.default_rng(1))
    lossless, lossy = eprsteer.classify(rho), eprsteer.classify(rho, efficiency=0.9995)
    assert (lossless.verdict == lossy.verdict).all() and set(lossy.verdict.values) == {
        "steerable",
        "unsteerable",
    }
    assert (lossy.all_povms >= lossless.all_povms).all() and eprsteer.verify(lossy).all()


@pytest.mark.parametrize(("efficiency", "model_efficiency"), [(0.3, 0.6), (0.45, 0.6), (0.6, 0.6), (0.7, 1)])
def test_no_povm_steers_below_the_povm_bound(efficiency, model_efficiency):
    factor = compute_visibility_factors(np.array(efficiency), np.array(model_efficiency))[1]
    rotations = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 2, 2, 2)) @ [1, 1j])[0][:, None]
    effects = rotations @ eprsteer.make_measurements("sic")[0] @ rotations.conj().mT
    assert eprsteer.visibility(SINGLET, effects, efficiency).lower > factor * (1 - model_efficiency / 2)


def test_all_povms_needs_a_model_at_twice_the_efficiency():
    result = eprsteer.classify([make_werner_state(p) for p in (0.89, 0.91)], 0, efficiency=0.1)
    assert (result.verdict == "unsteerable").all() and result.all_povms.values.tolist() == [True, False]
    assert not eprsteer.verify(result.assign(all_povms=result.all_povms | True))[1]
    numerical = eprsteer.classify(ANISOTROPIC, 0, efficiency=0.25)
    assert numerical.all_povms and numerical.model_efficiency == 0.5 and eprsteer.verify(numerical).all()


def test_the_cap_models_excess_is_a_tight_bound_over_the_region():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(15, 15)) * 5e-4
    covariance, theta = factor @ factor.T, to_theta(NOISY)
    points = np.insert(make_fibonacci_sphere(400), 0, 1, axis=1)
    conditions = np.einsum("ai,bj->abij", points / [1, 0.97, 0.97, 0.97], points).reshape(-1, 16)
    errors = SIGMAS * np.linalg.norm(conditions[:, 1:] @ factor, axis=1)
    sampled = (conditions @ theta.ravel() - errors).min()
    proved = compute_cap_excess(theta, covariance, 0, 0.97) * 2 * np.sqrt(2 + 2 / 0.97**2)
    assert sampled - 0.01 < proved < sampled


def test_statistical_errors_that_reach_a_steerable_state_give_no_model():
    """The only error is along the Werner line, where p = 0.975 is the boundary."""
    direction = -np.eye(4).ravel()[1:]
    verdicts = [
        eprsteer.classify(
            make_werner_state(0.95),
            Statistical(np.outer(direction, direction) * (reach / SIGMAS) ** 2),
            efficiency=0.05,
        ).verdict.item()
        for reach in (0.022, 0.0251)
    ]
    assert verdicts == ["unsteerable", "undecided"]


@pytest.mark.parametrize(
    ("m", "expected", "width"), [(None, 0.7, 0.005), (2, (0.2 * 2**-0.5 + 0.8 / 2) / 0.6, 1e-4)]
)
def test_a_threshold_with_loss_contains_the_closed_form(m, expected, width):
    """With two settings, a model mixes answering both, at the visibility 1/√2, with answering one, at 1."""
    result = eprsteer.threshold(make_werner_state, 0.4, 1, m, efficiency=0.6)
    assert result.lower <= expected <= result.upper <= result.lower + width
    assert eprsteer.verify(result).all()


@pytest.mark.parametrize("efficiency", [0, 1.2, -0.1, np.nan, True, "0.5", [0.5, 0.5], None])
def test_a_bad_efficiency_is_refused(efficiency):
    for call in (eprsteer.classify, eprsteer.critical_radius):
        with pytest.raises(eprsteer.InputError, match=r"efficiency must be one number in \(0, 1\]"):
            call(SINGLET, efficiency=efficiency)


@pytest.mark.parametrize(
    "rho",
    [
        np.eye(4) / 4,
        np.diag([1.0, 0, 0, 0]),
        np.diag([0.5, 0, 0, 0.5]),
        apply_bob_filter(SINGLET, np.diag([1, 1e-4])),
    ],
)
def test_degenerate_states_get_a_verified_verdict(rho):
    result = eprsteer.classify(rho, 0, efficiency=0.6)
    is_entangled = abs(rho[1, 2]) > 0
    assert (
        result.verdict == ("steerable" if is_entangled else "unsteerable") and eprsteer.verify(result).all()
    )
