"""Tests generated from the schemas: every variable of every kind is dropped, and is edited."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import eprsteer
from eprsteer.errors import ContradictionError
from eprsteer.lab.check import check_sample
from eprsteer.learn.catalogue import label_catalogue
from eprsteer.learn.labels import compute_best_visibilities
from eprsteer.results import kinds, parts
from eprsteer.results.reference import format_reference
from eprsteer.results.schema import Role
from eprsteer.states.pauli import PAULI, build_diagonal_states

ROOT = Path(__file__).parents[2]
RELEASED, COUNTS = ROOT / "tests" / "released", ROOT / "resources" / "examples" / "counts.csv"
SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
ANISOTROPIC = build_diagonal_states(np.array([[0.1, 0, 0.1]]), -np.array([[0.72, 0.66, 0.5]]))
DTYPE_KINDS = {float: "f", int: "i", bool: "b", str: "UO"}

pytestmark = pytest.mark.xdist_group("schemas")


def make_werner_state(p):
    return p * SINGLET + (1 - p) * np.eye(4) / 4


def make_varied_states():
    """States that need a witness, many settings, an ensemble, clouds and the partial transpose."""
    return np.array([make_werner_state(p) for p in (0.75, 0.52, 0.45, 0.497, 0.2)])


@cache
def make_plan():
    return eprsteer.plan(COUNTS, 0.7, 2, misalignment=1, detector_ratio=1.1)


POVM = np.array([[(np.eye(2) + sign * 0.9 * pauli) / 2 for sign in (1, -1)] for pauli in PAULI[1:]])
QUTRITS, BASES = eprsteer.make_state("isotropic", p=0.9, d=3), eprsteer.make_measurements("mub", d=3, m=2)
EXAMPLES = {
    "visibility of qutrits": lambda: eprsteer.visibility(QUTRITS, BASES, 0.9),
    "quantify of qutrits": lambda: eprsteer.quantify(eprsteer.assemblage(QUTRITS, BASES), "weight"),
    "quantify_incompatibility": lambda: eprsteer.quantify_incompatibility(BASES, "robustness"),
    "bound_schmidt_number": lambda: eprsteer.bound_schmidt_number(eprsteer.assemblage(QUTRITS, BASES)),
    "quantify_tripartite": lambda: eprsteer.quantify_tripartite(eprsteer.make_state("w"), [np.eye(3)]),
    "quantify_tripartite of two": lambda: eprsteer.quantify_tripartite(eprsteer.make_state("w"), [POVM] * 2),
    "best_measurements of qudits": lambda: eprsteer.best_measurements(
        np.eye(2, 3).ravel() / 2**0.5, 2, dims=(2, 3)
    ),
    "classify of qutrits": lambda: eprsteer.classify(
        [eprsteer.make_state("isotropic", p=p, d=3) for p in (0.2, 0.4, 0.9)], 1e-5
    ),
    "classify": lambda: eprsteer.classify(make_varied_states(), 1e-5),
    "classify with counts": lambda: eprsteer.classify(COUNTS),
    "classify_hierarchy": lambda: eprsteer.classify_hierarchy(
        [make_werner_state(p) for p in (0.2, 0.4, 0.8)]
    ),
    "phase_diagram": lambda: eprsteer.compute_phase_diagram(
        lambda x, y: eprsteer.make_state("bell_diagonal", t1=-x, t2=-y, t3=-0.3), [0.6, 0.8], [0.2, 0.45]
    ),
    "catalogue": lambda: label_catalogue(
        compute_best_visibilities(
            build_diagonal_states(np.zeros((1, 3)), -np.array([[0.72, 0.66, 0.5]])), [2, 3], 1, 1
        ),
        True,
        1,
        2,
    ),
    "critical_radius": lambda: eprsteer.critical_radius(make_varied_states()[[0, 2]], 0.05),
    "classify with loss": lambda: eprsteer.classify(
        [ANISOTROPIC[0], make_werner_state(0.9)], 0, efficiency=0.55
    ),
    "plan": make_plan,
    "check": lambda: check_sample(eprsteer.read_sample(ROOT / "resources/examples/one_way.txt")),
    "check of a sweep with loss": lambda: check_sample(
        eprsteer.read_sample(ROOT / "resources/examples/werner.csv")[3:], efficiency=(1, 0.05)
    ),
    "visibility": lambda: eprsteer.visibility(SINGLET, np.eye(3)),
    "visibility with loss": lambda: eprsteer.visibility(SINGLET, np.eye(3), 0.7),
    "visibility with effects": lambda: eprsteer.visibility(SINGLET, POVM),
    "quantify": lambda: eprsteer.quantify(
        eprsteer.assemblage(make_werner_state(0.9), np.eye(3)), "robustness"
    ),
    "best_measurements": lambda: eprsteer.best_measurements(ANISOTROPIC, 2, prove=0.01),
    "best_measurements with an ensemble": lambda: eprsteer.best_measurements(ANISOTROPIC, 6, prove=0.1),
    "best_measurements with clouds": lambda: eprsteer.best_measurements(ANISOTROPIC, 6, prove=0.06),
    "best_measurements with loss": lambda: eprsteer.best_measurements(SINGLET, 2, 0.8),
    "best weight with loss": lambda: eprsteer.best_measurements(
        make_werner_state(0.9), 2, 0.9, measure="weight"
    ),
    "best robustness of POVMs": lambda: eprsteer.best_measurements(
        SINGLET, 2, measure="robustness", outcomes=3, effort=1
    ),
    "optimize_filter": lambda: eprsteer.optimize_filter(eprsteer.make_state("bowles", p=0.8, theta=0.1)),
    "critical_efficiency": lambda: eprsteer.critical_efficiency(make_werner_state(0.9), 3),
    "threshold": lambda: eprsteer.threshold(make_werner_state, 0, 1, 2),
    "threshold with loss": lambda: eprsteer.threshold(make_werner_state, 0, 1, 2, efficiency=0.8),
    "threshold of all settings": lambda: eprsteer.threshold(make_werner_state, 0.3, 0.9),
    "certify_randomness": lambda: eprsteer.certify_randomness(
        eprsteer.assemblage(make_werner_state(0.9), np.eye(3))
    ),
    "steering_test of trials": lambda: eprsteer.steering_test(
        ROOT / "tests/lab/inputs/trials.csv",
        misalignment=0,
        detector_ratio=1,
        confidence=0.5,
        setting_probabilities="uniform",
    ),
    "steering_test": lambda: eprsteer.steering_test(
        eprsteer.simulated_counts(make_plan(), 20_000, 0), make_plan()
    ),
}


@cache
def get_example(name):
    return EXAMPLES[name]()


def list_variables(result):
    return [item for part in kinds.get_kind(result).get_parts(result) for item in part.variables.items()]


def generate_edits(array):
    """Well-formed other values: no NaN, and the same type."""
    values = array.values
    if values.dtype.kind in "UO":
        others = ["steerable", "unsteerable", "bob", "yes", "isotropic", "axial"]
        return [np.full(values.shape, other) for other in others if (values != other).any()]
    if values.dtype.kind == "b":
        return [~values]
    if values.dtype.kind == "i":
        return [values + 1, values - 1, 0 * values]
    return [
        values * 1.2 + 0.01,
        values * 0.8 - 0.01,
        values + 3,
        np.random.default_rng(0).normal(size=values.shape),
    ]


def is_refuted(result):
    try:
        return not eprsteer.verify(result).all()
    except eprsteer.InputError, ContradictionError:
        return True


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_result_is_exactly_what_its_schema_declares(name, tmp_path):
    result = get_example(name)
    assert set(result.data_vars) == {variable for variable, _ in list_variables(result)}
    assert all(result[key].dtype.kind in DTYPE_KINDS[each.dtype] for key, each in list_variables(result))
    eprsteer.save(result, tmp_path / "result.nc")
    assert eprsteer.verify(xr.load_dataset(tmp_path / "result.nc")).all()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_table_has_no_row_for_an_entry_of_a_certificate(name):
    table = get_example(name).to_dataframe()
    assert set(table.index.names) <= {"state", "steerer", "m", "x", "y"} and len(table.columns)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_missing_variable_is_an_error(name):
    for variable, _ in list_variables(result := get_example(name)):
        with pytest.raises(eprsteer.InputError, match=f"no variable '{variable}'"):
            eprsteer.verify(result.drop_vars(variable))


@pytest.mark.parametrize("path", sorted(RELEASED.glob("format-2/*.nc")), ids=lambda path: path.stem)
def test_a_released_result_without_a_required_variable_is_an_error_too(path):
    stored, migrated = xr.load_dataset(path), eprsteer.load(path)
    kind = kinds.KINDS.get(migrated.attrs.get("kind"), kinds.PREDICT)
    required = {name for part in kind.required for name in part.variables} & set(stored)
    # Without a kind, what is left can be another valid result: one of format 1, or of `critical_efficiency`.
    optional = {"steering_party"} if parts.RADIUS not in kind.required else set()
    for name in required - optional - ({"visibility"} if path.stem == "best_measurements_loss" else set()):
        with pytest.raises(eprsteer.InputError):
            eprsteer.verify(stored.drop_vars(name))


def list_checked_variables():
    """Each variable of a part once. Estimates, text and format 1's mark have no check that could fail."""
    all_parts = dict.fromkeys(part for kind in kinds.KINDS.values() for part in kind.required + kind.optional)
    return [
        pytest.param(part, name, id=f"{part.name}-{name}")
        for part in all_parts
        for name, variable in part.variables.items()
        if variable.role not in (Role.ESTIMATE, Role.DESCRIPTION) and part is not parts.LOST_ERRORS
    ]


def weaken_claims(result, name):
    """A true flag can only be edited to a weaker claim. So first make it false, by claiming a wider bracket."""
    if name in ("converged", "reached") and "lower" in result and "changes" not in result:
        weakened = result.assign({"lower": 0 * result.lower, name: result[name] & False})
        assert eprsteer.verify(weakened).all()
        return weakened
    return result


@pytest.mark.parametrize(("part", "name"), list_checked_variables())
def test_an_edit_of_each_variable_is_refuted(part, name):
    results = (get_example(example) for example in EXAMPLES)
    candidates = (
        weaken_claims(each, name) for each in results if part in kinds.get_kind(each).get_parts(each)
    )
    assert any(
        is_refuted(result.assign({name: result[name].copy(data=values)}))
        for result in candidates
        for values in generate_edits(result[name])
    )


def test_a_plan_of_format_2_has_its_critical_efficiencies_checked():
    result = eprsteer.load(RELEASED / "format-2" / "plan.nc")
    assert is_refuted(result.assign(critical_efficiency=0.98 * result.critical_efficiency))


def test_an_undeclared_claim_is_an_error_and_other_variables_are_the_users():
    result = get_example("classify with counts")
    assert eprsteer.verify(result.assign(temperature=("state", [4.2]))).all()
    with pytest.raises(eprsteer.InputError, match="claims 'too_few_settings'"):
        eprsteer.verify(result.assign(too_few_settings=("state", [4])))


def test_a_prediction_is_marked_as_an_estimate():
    result = eprsteer.predict(SINGLET)
    assert {variable.role for _, variable in list_variables(result)} == {Role.ESTIMATE}
    with pytest.raises(eprsteer.InputError, match="estimates"):
        eprsteer.verify(result)


def test_the_reference_page_is_generated_from_the_schemas():
    assert (ROOT / "docs" / "schemas.md").read_text(encoding="utf-8") == format_reference() + "\n"
