"""Transform witnesses and hidden states from the solver's frame to the user's, in place.

`bob` (n, 4, 4) is a scaled Lorentz map B with Θ B = [[1, 0], [a, T]].
"""

from eprsteer.arrays import Floats
from eprsteer.compiled import kernel


@kernel
def transform_witnesses(bob: Floats, rows: Floats) -> None:
    """Operators of Bob's (n, k, 4) become B w."""
    for n in range(len(rows)):
        for k in range(rows.shape[1]):
            p, x, y, z = rows[n, k, 0], rows[n, k, 1], rows[n, k, 2], rows[n, k, 3]
            for i in range(4):
                rows[n, k, i] = bob[n, i, 0] * p + bob[n, i, 1] * x + bob[n, i, 2] * y + bob[n, i, 3] * z


@kernel
def transform_hidden_states(bob: Floats, traces: Floats, hidden: Floats) -> None:
    """States of Bob's (n, k, 4) become z B⁻¹, scaled so that (1, 0, 0, 0) gets these traces (n,).

    Up to a factor, B⁻¹ is J Bᵀ J with J = diag(1, −1, −1, −1).
    """
    for n in range(len(hidden)):
        scale = traces[n] / bob[n, 0, 0]
        for k in range(hidden.shape[1]):
            p, x, y, z = hidden[n, k, 0], hidden[n, k, 1], hidden[n, k, 2], hidden[n, k, 3]
            for i in range(4):
                total = bob[n, i, 0] * p - bob[n, i, 1] * x - bob[n, i, 2] * y - bob[n, i, 3] * z
                hidden[n, k, i] = total * (scale if i == 0 else -scale)
