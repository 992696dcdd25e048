"""The operator interface: what the interior-point step needs of the constraint matrix A.

An operator is one module, with a named tuple for its data and the compiled functions below, which kernels reach through
`compiled.get_module`. Every operator works with every cone.

| Module | Columns | A SIMD lane holds |
|---|---|---|
| `walsh_operator` | all strings of signs, never stored | a program |
| `product_operator` | all strategies, never stored, and the slacks | a program |
| `explicit_operator` | a stored list | a cone |
"""

from typing import Any, Protocol

from eprsteer.conic.simd import Lanes
from eprsteer.conic.workspace import Workspace

type Operator = tuple[Any, ...]


class OperatorKernels(Protocol):
    """The compiled functions of an operator's module."""

    def multiply(self, operator: Operator, work: Workspace) -> None:
        """Set `products` to A · `operands`, which may be overwritten."""

    def multiply_transpose(self, operator: Operator, work: Workspace) -> None:
        """Set `dv` to Aᵀ · `dw`."""

    def factorize_normal_matrix(self, operator: Operator, work: Workspace) -> None:
        """Form and factorize A H Aᵀ. `blocks`, which holds H, may be overwritten."""

    def solve_normal_equations(self, operator: Operator, work: Workspace) -> None:
        """Overwrite the right-hand side in `dw` with the solution."""

    def finish_sum(self, value: Lanes) -> Lanes:
        """Complete a lane-wise sum over the cones, so that each lane holds its program's total."""

    def finish_maximum(self, value: Lanes) -> Lanes:
        """The same for a maximum."""
