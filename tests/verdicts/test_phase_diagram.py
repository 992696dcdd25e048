"""`compute_phase_diagram` against closed forms and `classify_hierarchy`, and its checker against edits."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import unitary_group

import eprsteer
from eprsteer import make_state
from eprsteer.certificates.algebra import build_boost
from eprsteer.certificates.uniform_ensemble import compute_uniform_g
from eprsteer.conic.sphere import make_fibonacci_sphere
from eprsteer.search.mixtures import find_cheapest_mixtures
from eprsteer.states.axial import compute_all_measurements_g
from eprsteer.states.ensembles import draw_states
from eprsteer.states.pauli import build_diagonal_states, to_theta


def make_bowles_state(p, theta):
    return make_state("bowles", p=p, theta=theta)


@cache
def get_bowles_diagram():
    return eprsteer.compute_phase_diagram(
        make_bowles_state, np.linspace(0.02, 1, 15), np.linspace(0, 0.75, 4)
    )


def test_axial_states_have_the_levels_of_the_closed_forms(tmp_path):
    def make_axial_state(s, t):
        return make_state("axial", s=s, t=t) if t <= 1 - 2 * abs(s) else None

    diagram = eprsteer.compute_phase_diagram(
        make_axial_state, np.linspace(0.02, 0.98, 24), np.linspace(0.13, -0.99, 24)
    )
    s, t = np.meshgrid(diagram.x, diagram.y, indexing="ij")
    g = compute_all_measurements_g(s, t)
    conditions = [t > 1 - 2 * s, s**2 + np.maximum(s**2, t**2) > 1, g > 1, 2 * s + abs(t) > 1]
    expected = np.select(conditions, ["no_state", "chsh", "two_way", "unsteerable"], "separable")
    assert ((diagram.level == expected) | ((diagram.level == "undecided") & (abs(g - 1) < 1e-3))).all()
    assert not ((diagram.lower > 1 / g[..., None] + 1e-9) | (diagram.upper < 1 / g[..., None] - 1e-9)).any()
    assert diagram.sizes["anchor"] < np.isin(expected, ["chsh", "two_way", "unsteerable"]).sum() / 3
    eprsteer.save(diagram, tmp_path / "diagram.nc")
    assert eprsteer.verify(eprsteer.load(tmp_path / "diagram.nc")).tolist() == [True] * g.size
    assert not eprsteer.verify(
        diagram.assign(level=diagram.level.where(expected != "no_state", "chsh"))
    ).all()


def test_a_generic_family_has_the_levels_of_classify_hierarchy():
    """No symmetry, and a new local frame at each point."""
    rng = np.random.default_rng(5)
    first, second, third = (draw_states(name, 1, rng)[0] for name in ("rank1", "rank2", "ginibre"))

    def make_mixture(x, y):
        rotation = np.kron(*unitary_group.rvs(2, 2, rng))
        return rotation @ (x * first + (1 - x) * (y * second + (1 - y) * third)) @ rotation.conj().T

    diagram = eprsteer.compute_phase_diagram(make_mixture, np.linspace(0, 1, 8), np.linspace(0, 0.9, 5))
    direct = eprsteer.classify_hierarchy(diagram.rho.values @ [1, 1j])
    assert diagram.level.values.ravel().tolist() == direct.level.values.tolist()
    assert len(set(direct.level.values)) >= 4 and eprsteer.verify(diagram).all()
    assert (diagram.lower.values.reshape(-1, 2) <= direct.upper).all()
    assert (diagram.upper.values.reshape(-1, 2) >= direct.lower).all()


def test_bob_steers_bowles_states_above_one_half():
    diagram = get_bowles_diagram()
    expected = (diagram.x > 0.5) & (diagram.y > 0)
    assert ((diagram.verdict.sel(steerer="bob") == "steerable") == expected).all()
    assert (diagram.level.isel(y=0) == "separable").all() and (diagram.level == "one_way").any()
    assert diagram.x.long_name == "p" and diagram.to_dataframe().shape[0] == 120


def test_a_selection_still_verifies():
    diagram = get_bowles_diagram()
    for selection in ({"x": slice(3, 9)}, {"y": 1}, {"x": 8, "y": 1}):
        assert eprsteer.verify(diagram.isel(selection)).all()
    assert eprsteer.verify(diagram.transpose("y", ...)).all()


def test_a_neighbors_certificate_does_not_cover_another_state():
    diagram = get_bowles_diagram()
    for index, p in [((8, 1), 0.49), ((8, 1), 0.95), ((6, 3), 0.51)]:
        edited = diagram.copy(deep=True)
        edited.rho[index] = make_bowles_state(p, diagram.y.values[index[1]])[..., None].view(float)
        failed = eprsteer.lab.verify.find_failed_claims(edited)
        bound_fails = np.any(
            [fails for (_, claim), fails in failed.items() if claim in ("lower", "upper")], axis=0
        )
        assert np.flatnonzero(bound_fails).tolist() == [index[0] * 4 + index[1]]


def test_a_nearly_pure_marginal_gives_no_wrong_verdict():
    diagram = eprsteer.compute_phase_diagram(make_bowles_state, [0.3, 0.45, 0.6], np.geomspace(1e-9, 1e-3, 4))
    assert not (diagram.verdict.sel(steerer="alice") == "steerable").any()
    assert not (
        diagram.verdict.sel(steerer="bob") == np.array(["steerable"] * 2 + ["unsteerable"])[:, None]
    ).any()
    assert diagram.level.values[:, -1].tolist() == ["separable", "unsteerable", "one_way"]
    assert eprsteer.verify(diagram).all()


def test_the_uniform_bound_is_the_criterion_of_bowles_et_al():
    a, t = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 40, 3))
    boost = build_boost(np.array([1, 0.3, -0.4, 0.6]))  # a filter of Bob's
    g, x = (
        compute_uniform_g(to_theta(build_diagonal_states(a, t)) @ boost, 1)[:, None],
        make_fibonacci_sphere(20_000),
    )
    criterion = ((a / g) @ x.T) ** 2 + 2 * np.sqrt((t / g) ** 2 @ x.T**2)
    assert (criterion.max(axis=1) <= 1).all() and (criterion.max(axis=1) > 0.999).all()


def test_mixtures_are_optimal():
    rng = np.random.default_rng(0)
    points, members = rng.random((2, 30, 6)) * (rng.random((2, 30, 6)) < 0.8)
    costs = np.linalg.norm(members, axis=1)
    indices, weights = find_cheapest_mixtures(points, members, costs)
    values = (weights * costs[indices]).sum(axis=1) + (
        points - np.einsum("nj,nji->ni", weights, members[indices])
    ).clip(0).sum(axis=1)
    expected = [
        linprog([*costs, *np.ones(6)], -np.hstack([members.T, np.eye(6)]), -point).fun for point in points
    ]
    assert np.allclose(values, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("family", "x", "message"),
    [
        (make_bowles_state, [[0, 1]], "x must be a one-dimensional"),
        (make_bowles_state, [0, 1, 0.5], "strictly increasing"),
        (make_bowles_state, [0, 2], r"family\(2.0, 0.0\): bowles: p must be in"),
        (make_bowles_state, np.arange(10**6), "at most 1,000,000 points"),
        (lambda x, y: np.eye(4) / (4 + x), [0, 1], r"family\(1.0, 0.0\) has trace 0.8"),
        (lambda x, y: [np.eye(4) / 4] * 2, [0], "expected one state"),
        (lambda x, y: None, [0], "None at every point"),
        ("werner", [0], "must be a function"),
    ],
)
def test_bad_input_names_its_cause(family, x, message):
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.compute_phase_diagram(family, x, [0, 0.5])


def test_diagrams_are_not_joined():
    with pytest.raises(eprsteer.InputError, match="cannot join phase diagrams"):
        eprsteer.joined([get_bowles_diagram()] * 2)
