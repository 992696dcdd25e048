"""The region around a measured matrix in which the true state lies."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.states.pauli import from_theta

# The 99.9% region of 15 Gaussian parameters. The witness is chosen on the same data, so all 15 count.
SIGMAS = 6.14
# The Frobenius norm of an error of 1 in every real number of a matrix: 4 on the diagonal and 12 complex entries.
ENTRY_NORM = np.sqrt(4 + 2 * 12)


@dataclass(frozen=True)
class Region:
    """A box and an ellipsoid for each of n matrices. Their errors add.

    The box bounds the real and the imaginary part of every entry. The ellipsoid is the 99.9% region of Gaussian
    errors of Θ's entries, in row-major order without Θ_00. Operators W are given by their Pauli coefficients
    (n, 4, 4), so that Tr Wρ = Σ W_ij Θ_ij.
    """

    stated: Floats  # (n,), the half-width of the box, as the user or the file states it
    rounding: Floats  # (n,), the same, as inferred where nothing is stated: from the digits, or FIT_ERROR
    covariance: Floats | None = None  # (n, 15, 15)

    @classmethod
    def from_errors(
        cls, count: int, stated: Any = 0.0, rounding: Any = 0.0, covariance: Floats | None = None
    ) -> Region:
        """A region from numbers or arrays. Without any, the matrices are exact."""
        box = (np.broadcast_to(np.asarray(size, float), count) for size in (stated, rounding))
        return cls(next(box), next(box), covariance)

    def __getitem__(self, rows: Any) -> Region:
        covariance = None if self.covariance is None else self.covariance[rows]
        return Region(self.stated[rows], self.rounding[rows], covariance)

    def swap_qubits(self) -> Region:
        """The region with the qubits exchanged."""
        if self.covariance is None:
            return self
        order = np.arange(16).reshape(4, 4).T.ravel()[1:] - 1
        return replace(self, covariance=self.covariance[:, order][:, :, order])

    def add_stated_errors(self, other: Region) -> Region:
        """This region with the errors that a user states. They replace inferred rounding, and remove nothing else."""
        covariances = [part for part in (self.covariance, other.covariance) if part is not None]
        covariance = np.sum(covariances, axis=0) if covariances else None
        return Region(np.maximum(self.stated, other.stated), other.rounding, covariance)

    def is_valid(self) -> Bools:
        """Whether the box is finite and not negative, and the covariance symmetric and positive semidefinite."""
        valid = (self.stated >= 0) & (self.rounding >= 0) & np.isfinite(self.entry_error)
        if self.covariance is not None:
            finite = np.asarray(np.isfinite(self.covariance).all(axis=(1, 2)))
            covariance = np.where(finite[:, None, None], self.covariance, 0)
            spectrum, asymmetry = (
                np.linalg.eigvalsh(covariance),
                np.abs(covariance - covariance.mT).max(axis=(1, 2)),
            )
            valid &= finite & (np.maximum(-spectrum[:, 0], asymmetry) <= 1e-9 * spectrum[:, -1])
        return np.asarray(valid)

    @property
    def entry_error(self) -> Floats:
        return np.asarray(self.stated + self.rounding)

    @property
    def mean_error(self) -> Floats:
        """The largest standard error of a Pauli mean; 0 without statistical errors."""
        if self.covariance is None:
            return np.zeros(len(self.stated))
        return np.asarray(np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2).max(axis=1)))

    @property
    def radius(self) -> Floats:
        """The largest Frobenius distance within the region."""
        radius = self.entry_error * ENTRY_NORM
        if self.covariance is not None:  # ‖ρ‖ = ‖Θ‖/2
            radius += SIGMAS * np.sqrt(np.linalg.eigvalsh(self.covariance)[:, -1].clip(0)) / 2
        return np.asarray(radius)

    def compute_standard_error(self, operator: Floats) -> Floats:
        """The statistical error of Tr Wρ."""
        if self.covariance is None:
            return np.zeros(len(operator))
        free = operator.reshape(-1, 16)[:, 1:]
        return np.asarray(np.sqrt(np.einsum("ni,nij,nj->n", free, self.covariance, free).clip(0)))

    def compute_max_error(self, operator: Floats) -> Floats:
        """The largest error of Tr Wρ within the region."""
        return np.asarray(
            self.entry_error * compute_entry_weight(operator) + SIGMAS * self.compute_standard_error(operator)
        )


def compute_entry_weight(operator: Floats) -> Floats:
    """Σ (|Re W_ij| + |Im W_ij|): how far Tr Wρ can move per unit of error in ρ's entries."""
    return np.asarray(4 * np.abs(from_theta(operator).view(np.float64)).sum(axis=(1, 2)))
