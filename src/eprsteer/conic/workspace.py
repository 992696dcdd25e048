"""The solver's memory, in the notation of docs/theory.md. The last axis of each array holds the SIMD lanes."""

from typing import NamedTuple

from eprsteer.arrays import Floats
from eprsteer.conic.cone import Cone
from eprsteer.conic.program import ProgramShape
from eprsteer.conic.simd import allocate_lanes

# The columns of `status`: the bounds on g that `best_w` and z prove; a margin that is positive while the iterate is
# interior; the gap that the last step targeted; what the last see-saw update gained; and the steps taken.
G_LOWER, G_UPPER, MARGIN, TARGET_GAP, SEESAW_GAIN, STEP_COUNT = range(6)
CENTERING, PENALTY, ROW_GAIN = range(3)  # the columns of `row_data`, as in `ProgramBatch`
ROW_VECTORS = ("fixed_c", "c", "w", "dw", "best_w", "products")
CONE_VECTORS = ("z", "dz", "v", "dv", "operands")
BLOCK_TILE = (
    5  # entries of a block that an operator may load together; `blocks` is padded to a multiple of it
)


class Workspace(NamedTuple):
    cone: Cone
    fixed_count: int  # leading components of w_0 that are not variables
    correlations: Floats  # the rows of [a | T]
    directions: Floats  # n_x, padded to four columns
    row_data: Floats
    fixed_c: Floats  # the part of c that does not depend on the directions
    c: Floats
    w: Floats  # the dual point
    dw: Floats
    best_w: Floats
    products: Floats  # A · `operands`
    status: Floats  # one row
    z: Floats  # the primal point, one row for each cone
    dz: Floats
    v: Floats  # the dual slacks Aᵀw
    dv: Floats
    operands: Floats
    cache: Floats  # private to the cone
    blocks: Floats  # each cone's scaling H, as a packed upper triangle


def get_block_width(shape: ProgramShape) -> int:
    """The length of a row of `blocks`."""
    entry_count = shape.dimension * (shape.dimension + 1) // 2
    return entry_count + -entry_count % BLOCK_TILE


def allocate_workspace(shape: ProgramShape, cone_count: int, direction_count: int) -> Workspace:
    """About 2 kB for each Lorentz cone."""
    return Workspace(
        cone=shape.cone,
        fixed_count=shape.fixed_count,
        correlations=allocate_lanes(3, shape.dimension),
        directions=allocate_lanes(direction_count, 4),
        row_data=allocate_lanes(shape.rows, 3),
        status=allocate_lanes(1, 6),
        cache=allocate_lanes(cone_count, shape.cone.cache_size),
        blocks=allocate_lanes(cone_count, get_block_width(shape)),
        **{name: allocate_lanes(shape.rows, shape.dimension) for name in ROW_VECTORS},
        **{name: allocate_lanes(cone_count, shape.dimension) for name in CONE_VECTORS},
    )
