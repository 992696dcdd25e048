import numpy as np
import pytest

import eprsteer
from eprsteer.certificates.algebra import compute_pauli_matrix
from eprsteer.certificates.cover import LEAF, Cells, compute_model_g_bound
from eprsteer.certificates.mesh import build_mesh
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.conic.reference import compute_measure_with_clarabel
from eprsteer.learn.catalogue import label_catalogue
from eprsteer.learn.labels import compute_best_visibilities, label_by_best_settings
from eprsteer.search.multistart import solve_fixed_directions
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.ensembles import draw_directions, draw_states
from eprsteer.states.pauli import build_diagonal_states
from eprsteer.study.singlet import build_partial_cover, join_singlet_bound
from eprsteer.verdicts.fewest import prove_lower_bounds

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0])[None] / (2 + 0j)


def make_werner_state(p):
    return p * SINGLET[0] + (1 - p) * np.eye(4) / 4


@pytest.mark.parametrize("depth", range(4))
def test_every_direction_lies_under_a_piece_of_the_mesh(depth):
    found = build_mesh(3, depth)
    corners = found.points[found.corners[-10 * 4**depth :]]
    directions = draw_directions((300,), np.random.default_rng(depth))
    shares = np.linalg.solve(corners.mT, directions.T)  # each direction as a combination of a piece's corners
    under = (np.abs(shares.sum(axis=1)) <= 1) & ((shares >= 0).all(axis=1) | (shares <= 0).all(axis=1))
    assert (under.sum(axis=0) == 1).all()


def test_children_tile_their_parent_and_share_their_corners():
    cells = Cells.build_roots(3, "axial").select(slice(1))
    for x, count in enumerate((2, 4, 4)):
        children = cells.build_children(np.array([x]))
        vectors, index = children.compute_corners()
        units = vectors[:, x] / np.linalg.norm(vectors[:, x], axis=1, keepdims=True)
        parent = np.unique(cells.compute_corners()[0][:, x], axis=0)
        assert children.size == count and index.shape == (count, 18) and len(vectors) == (27, 36, 36)[x]
        assert (np.linalg.lstsq(parent.T, units.T)[0] > -1e-9).all()


@pytest.mark.parametrize("efficiency", [1, 0.6])
def test_no_model_proves_less_than_the_truth(efficiency):
    rng, k = np.random.default_rng(1), 2 + (efficiency < 1)
    rho, directions = (
        build_diagonal_states(np.array([0.1, 0, 0.2]), np.array([[-0.7, -0.6, -0.5]])),
        draw_directions((2,), rng),
    )
    truth = eprsteer.visibility(rho, directions, efficiency)
    answers, steered = truth.answers.values[0], directions @ compute_pauli_matrix(rho)[0, 1:]
    best = truth.hidden_states.values / truth.model_visibility.item()
    perturbed = best * rng.uniform(0.99, 1, (200, k**2, 1)) + 1e-3 * rng.normal(size=(200, k**2, 4))
    g = compute_model_g_bound(
        np.tile(steered, (201, 1, 1)), efficiency, np.concatenate([best, perturbed]), answers
    )
    assert g[0] == pytest.approx(1 / truth.upper.item(), abs=2e-6) and (g >= 1 / truth.upper.item()).all()


@pytest.mark.parametrize(
    "t", [(0.6, 0.5, -0.2), (-0.7, -0.7, -0.5), (-0.8, -0.55, -0.55), (-1, -1, -1), (0.5, 0, 0)]
)
def test_two_settings_have_a_closed_form_at_a_0(t):
    result = eprsteer.best_measurements(build_diagonal_states(np.zeros(3), np.array([t])), 2, prove=0.002)
    truth = 1 / np.linalg.norm(np.sort(np.abs(t))[1:])
    assert truth / 1.002 - 1e-6 <= result.lower.item() <= truth and result.reached and eprsteer.verify(result)


@pytest.mark.parametrize(
    ("m", "gap", "efficiency"), [(1, 0.01, 1), (2, 0.003, 1), (3, 0.05, 1), (2, 0.02, 0.7), (8, 0.06, 1)]
)
def test_no_search_beats_the_lower_bound(m, gap, efficiency):
    rng = np.random.default_rng(m)
    rho = np.concatenate([draw_states("ginibre", 2, rng), draw_states("rank3", 1, rng)])
    result = eprsteer.best_measurements(rho, m, efficiency, gap, steerer="bob")
    hard = eprsteer.best_measurements(rho, m, efficiency, steerer="bob", effort=60 // m).visibility
    assert (result.lower <= hard).all() and (result.lower >= (1 - gap) * result.visibility).all()
    assert (
        eprsteer.verify(result).all()
        and eprsteer.verify(eprsteer.joined([result, result]).isel(state=[4, 0])).all()
    )


def test_cvxpy_does_not_beat_it_either():
    rho = build_diagonal_states(np.zeros(3), np.array([[-0.9, -0.7, -0.65]]))
    result = eprsteer.best_measurements(rho, 3, prove=0.05)
    g = compute_measure_with_clarabel(eprsteer.assemblage(rho, result.directions.values)[0], "visibility")
    assert result.lower.item() <= 1 / g == pytest.approx(result.visibility.item(), abs=1e-5)


def test_the_cover_finds_the_directions_that_a_search_has_missed():
    found = solve_fixed_directions(
        ProjectiveFormulation(4), compute_canonical_form(SINGLET).correlations, np.eye(3)[None, [0, 1, 2, 2]]
    )
    _, lower = prove_lower_bounds(SINGLET, compute_canonical_form(SINGLET), found, 1, 0.01, 1e7)["lower"]
    assert 1 / found.g[0] == pytest.approx(2 / 13**0.5, abs=1e-5) and 0.549 < lower[0] < 0.5547


def test_a_budget_leaves_a_wider_bracket_and_says_so():
    with pytest.warns(UserWarning, match="1 of 1 states"):
        result = eprsteer.best_measurements(SINGLET, 4, prove=1e-4, budget=2e4)
    assert not result.reached and 0.51 < result.lower < 0.554 and result.sizes["cover"] < 2e4
    assert eprsteer.verify(result) and not eprsteer.verify(result.assign(reached=~result.reached))


@pytest.mark.parametrize("prove", [0, True, 1, 1e-6, "1%"])
def test_a_bad_gap_is_refused(prove):
    with pytest.raises(eprsteer.InputError, match="prove must be a share"):
        eprsteer.best_measurements(SINGLET, 2, prove=prove)


def test_verify_catches_a_missing_cell_a_raised_bound_and_a_false_symmetry(tmp_path):
    rho = build_diagonal_states(np.array([0.05, 0.1, 0]), np.array([[-0.7, -0.6, -0.5]]))
    eprsteer.save(eprsteer.best_measurements(rho, 2, prove=0.01), tmp_path / "proof.nc")
    result = eprsteer.load(tmp_path / "proof.nc")
    splits, size = result.cover_split.values, result.sizes["cover"]
    last_cut = np.flatnonzero(splits != LEAF)[-1]
    uncut = np.where(np.arange(size) == last_cut, LEAF, splits)

    def replace_splits(new, **others):
        return result.drop_vars("cover_split").assign(
            cover_split=("cover", new), cover_size=("state", [len(new)]), **others
        )

    forgeries = [
        result.assign(lower=result.lower * 1.003),
        replace_splits(splits[:-1]),
        replace_splits(np.append(splits, LEAF)),
        replace_splits(uncut[:-4]),
        replace_splits(splits[:0]),
        replace_splits(np.zeros(size)),
        replace_splits(np.full(2, LEAF), cover_symmetry=("state", ["isotropic"])),
        result.assign(cover_frame=result.cover_frame * np.nan),
    ]
    assert eprsteer.verify(replace_splits(splits)) and not any(eprsteer.verify(each) for each in forgeries)


def test_parts_join_to_a_proof_for_the_singlet():
    result = join_singlet_bound(4, 0.552, [build_partial_cover(4, 0.552, part, 3) for part in range(3)])
    assert eprsteer.verify(result) and result.lower == 0.552
    with pytest.raises(eprsteer.InputError, match=r"3 settings reach 0\.577"):
        build_partial_cover(3, 0.58, 0, 1)


def test_labels_are_proved_either_way():
    rho = np.array([make_werner_state(p) for p in (0.3, 0.45, 0.57, 0.7, 0.71)])
    labelled = label_catalogue(compute_best_visibilities(rho, [2, 3, 4], 1, 1), True, prove_settings=3)
    assert labelled.label.values.tolist() == [[-1] * 3, [-1] * 3, [-2, -2, 1], [-2, 1, 1], [1] * 3]
    assert eprsteer.verify(labelled).all()
    raised = labelled.assign(too_few_settings=labelled.too_few_settings + 1)
    assert not eprsteer.verify(raised).any()
    audited = label_by_best_settings(rho, 2, 1, 1, prove=True)
    assert ((audited.lower >= 1) == ~audited.steerable).all() and eprsteer.verify(audited).all()
