"""One Mehrotra predictor-corrector step of the primal-dual interior-point method, for any cone and any operator.

docs/theory.md has the equations.
"""

from eprsteer.compiled import get_module, inlined_subroutine, subroutine
from eprsteer.conic.cone import ConeKernels
from eprsteer.conic.operators import Operator, OperatorKernels
from eprsteer.conic.simd import (
    Lanes,
    absolute,
    broadcast,
    load,
    load_vector,
    maximum,
    minimum,
    select_greater,
    store,
    sum_components,
    zeros_like,
)
from eprsteer.conic.workspace import G_LOWER, G_UPPER, MARGIN, PENALTY, Workspace

_MIN_FRACTION = 0.8  # of the way to the boundary; so a smaller reciprocal step length makes no difference


@inlined_subroutine
def _update_scalings(work: Workspace) -> Lanes:
    """Set each cone's block H_s, and return the duality gap Σ z_s·v_s."""
    algebra: ConeKernels = get_module(work.cone)
    gap = broadcast(0.0, work.z)
    for s in range(len(work.z)):
        z, v = load_vector(work.cone, work.z, s, 0), load_vector(work.cone, work.v, s, 0)
        algebra.update_scaling(z, v, work.cache, work.blocks, s)
        gap += sum_components(z * v)
    return gap


@subroutine
def _compute_search_direction(
    operator: Operator, work: Workspace, weight: float
) -> tuple[Lanes, Lanes, Lanes]:
    """Solve dz + H dv = weight·r − z, A(z + dz) = c, dv = Aᵀdw, where `dz` holds r and `products` holds A r on entry.

    Returns the reciprocals of the primal and dual step lengths to the boundary, and Σ dz_s·dv_s.
    """
    cone, algebra, kernels = work.cone, get_module(work.cone), get_module(operator)
    for row in range(len(work.c)):
        store(
            work.dw,
            row,
            0,
            weight * load_vector(cone, work.products, row, 0) - load_vector(cone, work.c, row, 0),
        )
    kernels.solve_normal_equations(operator, work)
    kernels.multiply_transpose(operator, work)
    primal = dual = broadcast(_MIN_FRACTION, work.z)
    product = broadcast(0.0, work.z)
    for s in range(len(work.z)):
        z, v, dv = (
            load_vector(cone, work.z, s, 0),
            load_vector(cone, work.v, s, 0),
            load_vector(cone, work.dv, s, 0),
        )
        dual = algebra.compute_inverse_step(v, dv, dual, work.cache, s, 1)
        scaled = algebra.compute_triple_product(z, dv, algebra.invert_dual(v, work.cache, s))
        dz = weight * load_vector(cone, work.dz, s, 0) - z - scaled
        store(work.dz, s, 0, dz)
        primal = algebra.compute_inverse_step(z, dz, primal, work.cache, s, 0)
        product += sum_components(dz * dv)
    return kernels.finish_maximum(primal), kernels.finish_maximum(dual), kernels.finish_sum(product)


@subroutine
def _set_corrector(operator: Operator, work: Workspace, mu: Lanes) -> None:
    """Set `dz` to Mehrotra's right-hand side r = μ v⁻¹ − {dz dv v⁻¹}, and `products` to A r."""
    cone, algebra = work.cone, get_module(work.cone)
    for s in range(len(work.z)):
        u = algebra.invert_dual(load_vector(cone, work.v, s, 0), work.cache, s)
        r = mu * u - algebra.compute_triple_product(
            load_vector(cone, work.dz, s, 0), load_vector(cone, work.dv, s, 0), u
        )
        store(work.dz, s, 0, r)
        store(work.operands, s, 0, r)
    get_module(operator).multiply(operator, work)


@subroutine
def _update_iterate(operator: Operator, work: Workspace, primal_step: Lanes, dual_step: Lanes) -> Lanes:
    """Apply the step, and set `products` to A z. The result is positive only if every z_s and v_s is interior."""
    cone, algebra, kernels = work.cone, get_module(work.cone), get_module(operator)
    for row in range(len(work.w)):
        store(
            work.w, row, 0, load_vector(cone, work.w, row, 0) + dual_step * load_vector(cone, work.dw, row, 0)
        )
    margin, total = broadcast(1.0, work.z), broadcast(0.0, work.z)
    for s in range(len(work.z)):
        z = load_vector(cone, work.z, s, 0) + primal_step * load_vector(cone, work.dz, s, 0)
        v = load_vector(cone, work.v, s, 0) + dual_step * load_vector(cone, work.dv, s, 0)
        store(work.z, s, 0, z)
        store(work.operands, s, 0, z)
        store(work.v, s, 0, v)
        primal, dual = algebra.compute_margin(z), algebra.compute_margin(v)
        margin, total = minimum(minimum(primal, dual), margin), total + (primal + dual)
    kernels.multiply(operator, work)
    margin = 0.0 - kernels.finish_maximum(0.0 - margin)
    return select_greater(kernels.finish_sum(total), 0.0, margin, 0.0)  # `total` propagates any NaN


@inlined_subroutine
def _update_bounds(work: Workspace, margin: Lanes) -> None:
    """Keep the best lower bound on g, and the upper bound of z, which includes a penalty for the residual A z − c."""
    cone = work.cone
    cost, c = load_vector(cone, work.w, 0, 0), load_vector(cone, work.c, 0, 0)
    g_lower, total = 0.0 - sum_components(cost * c), load_vector(cone, work.products, 0, 0)
    if work.fixed_count == 1:  # the first component of `total` is the objective, and no residual
        g_upper, residual = (cost[0] - 1.0) * total[0], absolute(total - c)
    else:
        g_upper, residual = sum_components(cost * total), zeros_like(total)
    for row in range(1, len(work.c)):
        c = load_vector(cone, work.c, row, 0)
        g_lower -= sum_components(load_vector(cone, work.w, row, 0) * c)
        residual += load(work.row_data, row, PENALTY) * absolute(load_vector(cone, work.products, row, 0) - c)
    g_upper += sum_components(residual)
    best_g_lower, last_g_upper = load(work.status, 0, G_LOWER), load(work.status, 0, G_UPPER)
    g_lower = select_greater(margin, 0.0, g_lower, best_g_lower)
    for row in range(len(work.w)):
        w, best_w = load_vector(cone, work.w, row, 0), load_vector(cone, work.best_w, row, 0)
        store(work.best_w, row, 0, select_greater(g_lower, best_g_lower, w, best_w))
    store(work.status, 0, G_LOWER, maximum(g_lower, best_g_lower))
    store(work.status, 0, G_UPPER, select_greater(margin, 0.0, g_upper, last_g_upper))
    store(work.status, 0, MARGIN, margin)


@inlined_subroutine
def run_predictor_corrector(operator: Operator, work: Workspace, centering: float, min_gap: Lanes) -> Lanes:
    """Take one step and return its target gap, which is at least `min_gap` and `centering` × the current gap."""
    kernels: OperatorKernels = get_module(operator)
    gap = kernels.finish_sum(_update_scalings(work))
    kernels.factorize_normal_matrix(operator, work)

    primal, dual, product = _compute_search_direction(operator, work, 0.0)
    length = 1.0 / maximum(maximum(primal, dual), 1.0)
    remaining = maximum(1.0 - length + length * length * product / gap, 0.0)
    target_gap = maximum(gap * maximum(remaining * remaining, centering), min_gap)
    _set_corrector(operator, work, target_gap / kernels.finish_sum(broadcast(len(work.z), work.z)))

    primal, dual, _ = _compute_search_direction(operator, work, 1.0)
    # The fraction to the boundary is smaller for a short step.
    fraction = _MIN_FRACTION + 0.194 / maximum(maximum(primal, dual), 1.0)
    primal_step, dual_step = fraction / maximum(primal, fraction), fraction / maximum(dual, fraction)
    _update_bounds(work, _update_iterate(operator, work, primal_step, dual_step))
    return target_gap
