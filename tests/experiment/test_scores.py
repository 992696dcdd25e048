"""The best scores, their local bound and their e-value, each against an independent computation."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest

from eprsteer.experiment.cells import Cells
from eprsteer.experiment.checker.e_value import STAKES, ConfidenceRegion, Inequality, mix_stakes
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.checker.plan import load_plan
from eprsteer.experiment.imperfections import IDEAL, Imperfections
from eprsteer.experiment.score_optimization import optimize_scores
from eprsteer.states.ensembles import draw_directions, draw_states

AXES, THREE, THIRDS = np.eye(3), np.arange(3), np.full(3, 1 / 3)


def compute_divergence(cells, shares, predicted, imperfections=IDEAL):
    scores = optimize_scores(cells, shares, predicted, imperfections, 1e-5).scores[0]
    bound = compute_local_bound(cells, shares, scores[None], imperfections.misalignment)
    return np.einsum("c,cab,cab", shares, predicted, np.log1p(STAKES[0] * (scores / bound - 1)))


@pytest.mark.parametrize(
    ("p", "efficiency", "detections"),
    [(0.75, 1, (596, 694, 819)), (0.95, 0.62, (346, 371, 399)), (0.99, 0.62, (209, 219, 230))],
)
def test_the_strength_of_werner_states_at_0_1_and_2_degrees(lab, p, efficiency, detections):
    predicted = lab.compute_probabilities(lab.make_werner_state(p), AXES, AXES, efficiency)
    for degrees, expected in enumerate(detections):
        divergence = compute_divergence(Cells(THREE, AXES), THIRDS, predicted, Imperfections(degrees, 1))
        assert 15.065 / divergence == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_divergence_agrees_with_cvxpy(lab, seed):
    rng = np.random.default_rng(seed)
    rho = 0.97 * draw_states("rank1", 1, rng)[0] + 0.03 * np.eye(4) / 4
    cells, shares = Cells(np.repeat(THREE, 3), draw_directions((9,), rng)), rng.dirichlet(np.full(9, 3))
    q = lab.compute_probabilities(rho, AXES[cells.setting], cells.directions, 0.9)
    strategies, z = np.array(list(product(range(3), repeat=3))), cp.Variable((27, 4))
    loss = sum(
        shares[c]
        * cp.rel_entr(q[c, a, b], (strategies[:, cells.setting[c]] == a) @ z @ cells.projectors[c, b])
        for c, a, b in np.ndindex(q.shape)
    )
    constraints = [cp.SOC(z[:, 0], z[:, 1:], axis=1), cp.sum(z[:, 0]) == 1]
    expected = cp.Problem(cp.Minimize(loss), constraints).solve("CLARABEL")
    assert expected > 1e-4
    assert compute_divergence(cells, shares, q) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("degrees", [0, 1, 5, 20])
def test_the_bound_is_the_best_mean_over_all_models_and_nodes(lab, degrees):
    rng = np.random.default_rng(degrees)
    for _ in range(2):
        directions = draw_directions((3,), rng)
        cells = Cells(np.array([0, 0, 0, 1]), np.vstack([directions[:1], -directions[:1], directions[1:]]))
        shares, scores = rng.dirichlet(np.ones(4)), rng.uniform(0.5, 3, (2, 4, 3, 2))
        expected = max(
            lab.find_best_local_model(*cells, shares, scores[[i, i, j, k], np.arange(4)], degrees)[0]
            for i, j, k in product(range(2), repeat=3)
        )
        assert expected <= compute_local_bound(cells, shares, scores, degrees) <= expected + 1e-7


def compute_true_log_factors(plan, imbalances, probabilities):
    """(stakes, cells, k, 2) at known imbalances, from the definition; and the probabilities among detected events."""
    limit = plan.imperfections.max_imbalance
    detected = probabilities * (1 + np.outer(imbalances, [1, -1]))[:, None]
    detected /= detected.sum(axis=(1, 2), keepdims=True)
    weights = probabilities.sum(axis=1, keepdims=True) / detected.sum(axis=1, keepdims=True)
    centers = (np.floor(24 * imbalances / limit).clip(max=23) + 0.5) / 24
    nodes = np.linspace(-1, 1, len(plan.scores))
    scores = np.array(
        [
            np.apply_along_axis(lambda y, x=x: np.interp(x, nodes, y), 0, plan.scores[:, c])
            for c, x in enumerate(centers)
        ]
    )
    return np.log1p(np.multiply.outer(STAKES, weights * (scores - 1))), detected


def test_the_mean_factor_of_a_local_model_is_at_most_1_at_its_own_imbalance(lab, planned):
    plan, rng = load_plan(planned.isel(state=0)), np.random.default_rng(0)
    pure = [lab.find_best_local_model(*plan.cells, plan.shares, each, 2)[1] for each in plan.scores]
    log_means = []
    for imbalances in product([-0.2, -0.07, 0, 0.13, 0.2], repeat=3):
        mixture = np.tensordot(rng.dirichlet(np.ones(len(pure))), pure, 1)
        log_factors, detected = compute_true_log_factors(plan, np.take(imbalances, plan.cells.axis), mixture)
        log_means.append(
            np.log((np.exp(log_factors[-2:]) * detected).sum(axis=(2, 3))) @ plan.shares / STAKES[-2:]
        )
    assert -1e-3 < np.max(log_means) <= 1e-9


@pytest.mark.parametrize("events", [300, 10**4, 10**7])
def test_the_e_value_is_at_most_that_of_every_allowed_imbalance(lab, planned, events):
    plan, rng = load_plan(planned.isel(state=0)), np.random.default_rng(events)
    truth = lab.compute_probabilities(
        lab.make_werner_state(0.95), plan.directions[plan.cells.setting], plan.cells.directions, 0.62
    )
    counts = lab.draw_counts(truth, plan.shares, events, rng).astype(float)
    region = ConfidenceRegion.from_counts(counts, 15)
    lowest = plan.inequality.compute_log_products(counts[None], region)[0]
    for _ in range(200):
        imbalances = rng.uniform(-0.3, 0.3, 3).clip(-0.2, 0.2)[plan.cells.axis]
        shift = rng.normal(size=6)
        means = region.centers + (region.semi_axes * shift / np.linalg.norm(shift)).clip(
            -region.radii, region.radii
        )
        marginals = (1 + np.outer(means.clip(-0.99, 0.99), [1, -1])) / (1 + np.outer(imbalances, [1, -1]))
        probabilities = np.repeat(marginals[:, None], 3, axis=1) / 3 / marginals.sum(axis=1)[:, None, None]
        with np.errstate(invalid="ignore"):
            log_products = np.tensordot(
                compute_true_log_factors(plan, imbalances, probabilities)[0], counts, 3
            )
        assert (lowest <= np.nan_to_num(log_products, nan=-np.inf) + 1e-9).all()
    assert mix_stakes(lowest) > 0.02 * events - 10


def test_the_confidence_region_covers_at_its_level():
    """At an e-value of 1 it may miss in 3% of the experiments."""
    rng, true_means, misses = np.random.default_rng(0), np.array([0, 0, 0.3, -0.9]), 0
    for _ in range(2000):
        plus = rng.binomial(50, (1 + true_means) / 2)
        region = ConfidenceRegion.from_counts(np.column_stack([plus, 50 - plus])[:, None].astype(float), 0)
        distances = np.abs(true_means - region.centers)
        misses += (distances > region.radii).any() or ((distances / region.semi_axes) ** 2).sum() > 1
    assert 0 < misses <= 60


def test_the_mean_e_value_of_a_local_model_is_at_most_1_at_unplanned_shares(lab, ideal_planned):
    """Exactly, over all outcomes of 1, 2 and 4 events in the three cells."""
    plan, sizes = load_plan(ideal_planned.isel(state=0)), np.array([1, 2, 4])
    model = lab.find_best_local_model(*plan.cells, sizes / 7, plan.balanced_scores)[1]
    inequality = Inequality(
        plan.cells, plan.scores / compute_local_bound(plan.cells, sizes / 7, plan.scores, 0) - 1, 0
    )
    factors = np.exp(inequality.compute_log_products(np.eye(18).reshape(18, 3, 3, 2), None)).T.reshape(
        -1, 3, 3, 2
    )
    assert -0.2 < mix_stakes(np.log((factors * model).sum(axis=(2, 3))) @ sizes) <= 0
