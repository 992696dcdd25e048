"""The see-saw inside the solver: the right-hand side c from the directions, and the directions from the dual point."""

from eprsteer.compiled import inlined, inlined_subroutine
from eprsteer.conic.simd import (
    Lanes,
    Vector,
    broadcast,
    load,
    load4,
    load_vector,
    make_vector,
    select_greater,
    sqrt,
    store,
    sum_components,
    zeros_like,
)
from eprsteer.conic.workspace import ROW_GAIN, Workspace


@inlined
def _load_correlations(work: Workspace) -> tuple[Vector, Vector, Vector]:
    cone, rows = work.cone, work.correlations
    return load_vector(cone, rows, 0, 0), load_vector(cone, rows, 1, 0), load_vector(cone, rows, 2, 0)


@inlined
def _get_setting_rows(work: Workspace, x: int) -> range:
    count = (len(work.c) - 1) // len(work.directions)
    return range(1 + x * count, 1 + (x + 1) * count)


@inlined_subroutine
def update_right_hand_side(work: Workspace) -> None:
    """Set the c of each row of setting x to its fixed part plus gain · [a | T]ᵀ n_x."""
    first, second, third = _load_correlations(work)
    for x in range(len(work.directions)):
        n = load4(work.directions, x, 0)
        steered = n[0] * first + n[1] * second + n[2] * third
        for row in _get_setting_rows(work, x):
            store(
                work.c,
                row,
                0,
                load_vector(work.cone, work.fixed_c, row, 0) + load(work.row_data, row, ROW_GAIN) * steered,
            )


@inlined_subroutine
def update_directions(work: Workspace, enabled: Lanes) -> Lanes:
    """Where `enabled` is positive, set each n_x to its optimum, along −[a | T] w_x. Returns the gain in g."""
    first, second, third = _load_correlations(work)
    gain = broadcast(0.0, work.directions)
    for x in range(len(work.directions)):
        w, n = zeros_like(first), load4(work.directions, x, 0)
        for row in _get_setting_rows(work, x):
            w += load(work.row_data, row, ROW_GAIN) * load_vector(work.cone, work.w, row, 0)
        image = make_vector(
            sum_components(first * w), sum_components(second * w), sum_components(third * w), 0.0
        )
        norm = select_greater(enabled, 0.0, sqrt(sum_components(image * image)), 0.0)
        gain += select_greater(norm, 0.0, norm + sum_components(image * n), 0.0)
        store(work.directions, x, 0, select_greater(norm, 0.0, image * (-1.0 / norm), n))
    return gain
