"""What a measure of steering consists of: a conic program as plain data, and a proof for each of its two bounds.

A measure imports no solver, so the checker can load it. Arrays hold Pauli 4-vectors, or for a qudit the d² components
of `states/hermitian.py`. docs/theory.md has the notation.
"""

from typing import NamedTuple, Protocol

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.local_model import LocalModel

MAX_PENALTY = 1e6  # of a residual in a member that is singular or never occurs


class Program(NamedTuple):
    """Minimize cost·Σz over the hidden states z, whose assemblage Z is constrained by the measure's `slack_sign`."""

    right_hand_side: Floats  # (n, m, k, 4)
    cost: Floats  # (n or 1, 4)
    penalty: Floats  # (n or 1, m, k): a bound on what a unit residual in each member costs; only used to stop
    # A number with the sign of the slacks, such that cost + center_shift · I is positive definite.
    center_shift: float = 0


class Measure(Protocol):
    """A module or an object with these attributes. A measure with slacks must be 0 without steering, else positive."""

    @property
    def slack_sign(self) -> int:
        """+1 for Z ≤ right_hand_side, and −1 for Z ≥ right_hand_side.

        With 0, Z = right_hand_side + g · noise. The bounds are then on g, and the result reports the visibility 1/g.
        """

    @property
    def uses_filter(self) -> bool:
        """Whether the program is solved after Bob's filter, where ρ_B = I/2 and it is best conditioned."""

    def formulate_program(self, sigma: Floats, probabilities: Floats, trace: Floats) -> Program:
        """For assemblages (n, m, k, 4) and their noise (n, m, k). `trace` (n, 4) gives Tr before the filter."""

    def compute_lower_bound(self, assemblages: Assemblages, offset: Floats, terms: Floats) -> Floats:
        """What an inequality proves (n,), rounding included. The inequality is not trusted; NaN proves nothing."""

    def compute_upper_bound(self, assemblages: Assemblages, model: LocalModel) -> Floats:
        """What a local model proves (n,), rounding included. The model is not trusted."""
