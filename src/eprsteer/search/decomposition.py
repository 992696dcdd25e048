"""Propose decompositions of a state of two qudits into a part with a local model, and a rest near the identity."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from eprsteer.arrays import Complexes, Floats
from eprsteer.parallel import stop_if_cancelled
from eprsteer.states.hermitian import swap_parties
from eprsteer.states.local_decomposition import (
    FAMILY_COUNT,
    Decomposition,
    apply_family_maps,
    build_product_kets,
    compute_local_operator,
    list_family_coefficients,
)

_REST_FRACTIONS = (
    0.3,
    0.005,
)  # of the smallest eigenvalue: the multiple of the identity that a fit leaves over
_MAX_ITERATIONS = 1500


def create_empty_decomposition(dims: tuple[int, int]) -> Decomposition:
    size = dims[0] * dims[1]
    term_count = size * min(size, 8)
    shapes = (FAMILY_COUNT, size, size), (term_count, dims[0]), (term_count, dims[1])
    return Decomposition(*(np.zeros(shape, np.complex128) for shape in shapes))


def _compute_square_root_factors(matrices: Complexes) -> Complexes:
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray(vectors * np.sqrt(values.clip(0))[..., None, :])


def propose_classical(rho: Complexes, dims: tuple[int, int]) -> Iterator[Decomposition]:
    """The state after one party is measured in a basis. That is exact if the party is classical, as in a product."""
    for matrix, (first, second), order in ((rho, dims, 1), (swap_parties(rho, dims), dims[::-1], -1)):
        blocks = matrix.reshape(first, second, first, second)
        # A classical party's conditional states commute, so a generic one has their common eigenvectors.
        probe = np.random.default_rng(0).normal(size=(second, second, 2)).view(np.complex128)[..., 0]
        basis = np.linalg.eigh(np.einsum("aibj,ji->ab", blocks, probe + probe.conj().T))[1]
        conditional = _compute_square_root_factors(np.einsum("ak,aibj,bk->kij", basis.conj(), blocks, basis))
        decomposition = create_empty_decomposition(dims)
        kets = (basis.T.repeat(second, axis=0), conditional.mT.reshape(-1, second))[::order]
        decomposition.alice_kets[: len(rho)], decomposition.bob_kets[: len(rho)] = kets
        yield decomposition


def propose_single_family(rho: Complexes, dims: tuple[int, int]) -> Decomposition:
    """Invert each family's map, which fixes the identity, and keep the one that leaves the most of it over."""
    preimages = apply_family_maps(np.array([rho] * FAMILY_COUNT), dims, 1 / list_family_coefficients(dims[0]))
    rests = np.linalg.eigvalsh(preimages)[:, 0]
    decomposition, best = create_empty_decomposition(dims), rests.argmax()
    decomposition.factors[best] = _compute_square_root_factors(
        preimages[best] - max(rests[best], 0) * np.eye(len(rho))
    )
    return decomposition


def fit_decompositions(
    rho: Complexes, dims: tuple[int, int], required_margin: float, uses_families: bool
) -> Iterator[Decomposition]:
    """Least-squares fits by L-BFGS, each of which leaves less of the identity over than the last."""
    template, coefficients = create_empty_decomposition(dims), list_family_coefficients(dims[0])
    ends, rng = np.cumsum([2 * each.size for each in template]), np.random.default_rng(0)

    def unpack(parameters: Floats) -> Decomposition:
        parts = zip(np.split(parameters, ends[:-1]), template, strict=True)
        return Decomposition(*(part.view(np.complex128).reshape(like.shape) for part, like in parts))

    def compute_loss(parameters: Floats, target: Complexes) -> tuple[float, Floats]:
        factors, alice, bob = decomposition = unpack(parameters)
        residual = compute_local_operator(decomposition) - target
        images = (build_product_kets(decomposition) @ residual.T).reshape(-1, *dims)
        gradients = (
            apply_family_maps(np.array([residual] * FAMILY_COUNT), dims, coefficients) @ factors,
            np.matvec(images, bob.conj()),
            np.vecmat(alice, images),
        )
        gradient = np.concatenate([each.ravel() for each in gradients]).view(np.float64)
        return float(np.vdot(residual, residual).real), 4 * gradient

    def stop_when_close(intermediate_result: OptimizeResult) -> None:
        stop_if_cancelled()
        if intermediate_result.fun < (rest / 2) ** 2:
            raise StopIteration

    # The fit is scaled so that the kets and the factors have entries of similar sizes. Zero factors stay zero.
    scale, parameters = len(template.alice_kets), rng.normal(size=ends[-1])
    parameters[: ends[0]] *= uses_families * (scale / (16 * len(rho) ** 2)) ** 0.5
    parameters[ends[0] :] *= (8 * len(rho)) ** -0.25
    spare = scale * (np.linalg.eigvalsh(rho)[0] - required_margin)
    for fraction in _REST_FRACTIONS if spare > 1e-9 else ():
        rest = fraction * spare
        target = scale * rho - (scale * required_margin + rest) * np.eye(len(rho))
        options = {"maxiter": _MAX_ITERATIONS, "ftol": 0, "gtol": 1e-3 * rest}
        parameters = minimize(
            compute_loss, parameters, (target,), "L-BFGS-B", True, callback=stop_when_close, options=options
        ).x
        factors, alice, bob = unpack(parameters)
        yield Decomposition(factors / scale**0.5, alice / scale**0.5, bob.copy())
