"""The conic programs that the solver takes, in the notation of docs/theory.md.

Each is: minimize w_0·Σz subject to A z = c, with every z in the cone. A has a column for each strategy and, if the
constraints are inequalities, one for each slack. Row 0 sums the strategies' z, and each setting has a few rows of its
own. D is the dimension of the cone.
"""

import math
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.conic.cone import Cone
from eprsteer.conic.lorentz import LorentzCone
from eprsteer.conic.semidefinite import create_semidefinite_cone

RANDOM_OUTCOME = -1  # in a strategy: each outcome with its noise probability


def select_cone(dimension: int) -> Cone:
    """The cone of positive matrices whose vectors have this dimension, d²."""
    return LorentzCone() if dimension == 4 else create_semidefinite_cone(dimension)


class ProgramShape(NamedTuple):
    """The structure that a batch of programs shares. It selects the operator."""

    settings: int
    outcomes: int
    slack_sign: int = 0  # +1 for Z ≤ σ, −1 for Z ≥ σ, and 0 for equalities
    signed: bool = False  # there are two equally likely outcomes, and a setting's one row is their difference
    cone: Cone = LorentzCone()
    fixes_marginal: bool = False  # even with slacks, Σz must be proportional to the identity

    @property
    def dimension(self) -> int:
        return len(self.cone.identity)

    @property
    def row_basis(self) -> Floats:
        """A setting's rows (rows, outcomes) as linear combinations of its outcomes.

        Without slacks the outcomes add up to row 0, so the first is left out. With slacks, their sum replaces it.
        """
        if self.signed:
            return np.array([[1.0, -1]])
        return np.vstack([np.ones((abs(self.slack_sign), self.outcomes)), np.eye(self.outcomes)[1:]])

    @property
    def rows(self) -> int:
        return 1 + self.settings * (self.outcomes - 1 + abs(self.slack_sign))

    @property
    def fixed_count(self) -> int:
        """How many components of w_0 are the cost. The others are variables, which keep Σz proportional to ρ_B."""
        return self.dimension if self.slack_sign and not self.fixes_marginal else 1

    def convert_to_rows(self, members: Floats) -> Floats:
        """Convert values (n, m, k, D) for each outcome to values (n, rows, D), with zeros in row 0."""
        rows = np.zeros((len(members), self.rows, members.shape[-1]))
        rows[:, 1:] = (self.row_basis @ members).reshape(rows[:, 1:].shape)
        return rows

    def convert_to_terms(self, dual: Floats, probabilities: Floats) -> Floats:
        """The F (n, m, k, D) for which a dual point (n, rows, D) states that w_0 + Σ_x F_λ(x)|x is in the cone."""
        terms = self.row_basis.T @ dual[:, 1:].reshape(len(dual), self.settings, -1, self.dimension)
        return terms if self.slack_sign else np.asarray(terms - probabilities[:, :, None, :] @ terms)

    def build_slack_columns(self) -> Floats:
        """The slacks' part of A, (rows, m k or 0)."""
        columns = self.slack_sign * np.kron(np.eye(self.settings), self.row_basis)
        return np.insert(columns, 0, 0, axis=0)[:, : abs(self.slack_sign) * columns.shape[1]]


class ProgramBatch(NamedTuple):
    """Programs of one shape. An array whose first axis has length 1 is broadcast.

    With directions n_x, gain · [a | T]ᵀ n_x is added to the c of each row of setting x, and the see-saw can update n_x.
    """

    c: Floats  # (n, rows, D)
    probabilities: Floats  # (n, m, k): of the outcomes of the noise
    # (n, rows, 1): the multiple of row 0 that is subtracted from each row of A; 0 with slacks
    centering: Floats
    penalty: Floats  # (n, rows, 1): a bound on the cost of a unit residual in each row
    # (n, rows, D): a strictly feasible dual point, with multiples of the identity beyond row 0
    center: Floats
    gains: Floats  # (1, rows, 1)
    correlations: Floats  # (n, 3, D)
    directions: Floats  # (n, m or 0, 3)

    def select(self, indices: slice | Ints) -> ProgramBatch:
        return ProgramBatch(
            *(np.require(x if len(x) == 1 else x[indices], np.float64, ["C", "W"]) for x in self)
        )


class StoppingCriteria(NamedTuple):
    """When the solver stops, and how it steps."""

    width: float  # stop when the bracket on g, or the see-saw's expected gain, is this small
    above: float = math.inf  # or when g is proved larger than this
    below: float = -math.inf  # or smaller than this
    max_steps: int = 60
    centering: float = 0.0  # the minimum centering parameter; larger is slower and more stable
    seesaw_start: float = math.inf  # steps before the see-saw begins; if it does, `g_upper` is an estimate


class Solution(NamedTuple):
    """Bounds on each optimum g, and the points that prove them."""

    g_lower: Floats  # (n,), proved by `dual`
    g_upper: Floats
    dual: Floats  # (n, rows, D)
    # (n, strategies or 0, D): the hidden states, which prove `g_upper` unless a step broke down
    primal: Floats
    strategies: Ints  # (n or 1, strategies or 0, m): the outcomes of each hidden state
