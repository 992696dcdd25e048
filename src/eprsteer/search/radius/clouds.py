"""The members of an ensemble, and their support h(c) = Σ μ |c·(1, u)|. docs/theory.md derives the formula.

The search holds a member as (s, r). It has the weight μ = |(s, r)| and the Bloch vector r/μ. With s = 0 it is a pure
state, and otherwise a cloud of pure states with that mean.
"""

import math

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined, kernel, subroutine
from eprsteer.conic.simd import Lanes, absolute, copysign, sqrt


@inlined
def evaluate_support(p: Lanes, spread: float, cone_form: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """One member's part of h at p = c·(μ, r), spread = s² and cone_form = |c⃗|² − c0² ≥ 0.

    It also returns the derivative in p, and twice the derivative in spread · cone_form.
    """
    if spread == 0:
        return absolute(p), copysign(1.0, p), 0.0 * p
    half = (0.5 * spread) * cone_form
    inverse = 1.0 / sqrt(p * p + 2.0 * half + 1e-30)
    spread_derivative = half * inverse * inverse * inverse
    return (p * p + half) * inverse, p * (inverse + spread_derivative), spread_derivative


@subroutine
def center_members(x: Floats, proportions: Floats, members: Floats) -> float:
    """Fill in the rows (μ, r, s²), after Σ r is subtracted from the r in these proportions. Returns Σ μ."""
    for i in range(1, 4):
        residual = x[:, i].sum()
        for n in range(len(x)):
            members[n, i] = x[n, i] - proportions[n] * residual
    total = 0.0
    for n in range(len(x)):
        members[n, 4] = x[n, 0] ** 2
        members[n, 0] = math.sqrt(
            members[n, 1] ** 2 + members[n, 2] ** 2 + members[n, 3] ** 2 + members[n, 4]
        )
        total += members[n, 0]
    return total


@kernel
def normalize_members(x: Floats, proportions: Floats, members: Floats) -> None:
    """`center_members`, scaled to sum to (1, 0, 0, 0). `x` and `proportions` are updated to match."""
    total = center_members(x, proportions, members)
    for n in range(len(x)):
        members[n, 4] /= total**2
        for i in range(4):
            x[n, i] = members[n, i] = members[n, i] / total
        x[n, 0], proportions[n] = math.sqrt(members[n, 4]), members[n, 0]
