"""The loss of an ensemble: max_c |Mc| / h(c) over a sample of planes c, which is g."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.compiled import inlined_subroutine, kernel, subroutine
from eprsteer.conic.cholesky import factorize_cholesky
from eprsteer.conic.lorentz import dot
from eprsteer.conic.simd import allocate_lanes, broadcast, load, load4, reduce_max, reduce_sum, store
from eprsteer.search.radius.clouds import center_members, evaluate_support
from eprsteer.search.radius.soft_maximum import compute_soft_maximum


class EnsembleLoss(NamedTuple):
    """Its unknowns (N, 4) are the members (s, r)."""

    planes: Floats  # (groups, 5, lanes): c, scaled to |Mc| = 1, and |c⃗|² − c0²
    sharpness: float
    proportions: Floats  # for `center_members`
    members: Floats  # (N, 5), in single precision
    gradients: Floats  # (N, 5, lanes): of the weighted sum of h, in each entry of a member
    values: Floats  # for `soft_maximum`


def create_ensemble_loss(planes: Floats, proportions: Floats, sharpness: float) -> EnsembleLoss:
    members, gradients = (
        np.empty((len(proportions), 5), np.float32),
        allocate_lanes(len(proportions), 5, single=True),
    )
    return EnsembleLoss(
        planes, sharpness, proportions, members, gradients, allocate_lanes(len(planes), 2, single=True)
    )


@inlined_subroutine
def _accumulate_gradients(loss: EnsembleLoss, group: int) -> None:
    weight = load(loss.values, group, 1) * load(loss.values, group, 0) * load(loss.values, group, 0)
    if reduce_max(weight) > 0:
        c, cone_form = load4(loss.planes, group, 0), load(loss.planes, group, 4)
        for n in range(len(loss.members)):
            _, derivative, spread_derivative = evaluate_support(
                dot(c, loss.members[n]), loss.members[n, 4], cone_form
            )
            store(loss.gradients, n, 0, load4(loss.gradients, n, 0) + (weight * derivative) * c)
            store(loss.gradients, n, 4, load(loss.gradients, n, 4) + weight * spread_derivative * cone_form)


@subroutine
def evaluate_loss(loss: EnsembleLoss, x: Floats, gradient: Floats) -> float:
    """Return the loss at x, and write its gradient to `gradient`."""
    members = loss.members
    mass = center_members(x, loss.proportions, members)
    for group in range(len(loss.planes)):
        c, cone_form, h = (
            load4(loss.planes, group, 0),
            load(loss.planes, group, 4),
            broadcast(0.0, loss.planes),
        )
        for n in range(len(members)):
            h += evaluate_support(dot(c, members[n]), members[n, 4], cone_form)[0]
        store(loss.values, group, 0, mass / h)
    value = compute_soft_maximum(loss.values, loss.sharpness)

    loss.gradients[:] = 0
    for group in range(len(loss.planes)):
        _accumulate_gradients(loss, group)
    for n in range(len(members)):
        through_weight = (value - reduce_sum(load(loss.gradients, n, 0))) / members[n, 0]
        gradient[n, 0] = (through_weight - reduce_sum(load(loss.gradients, n, 4))) * x[n, 0] / mass
        for i in range(1, 4):
            gradient[n, i] = (through_weight * members[n, i] - reduce_sum(load(loss.gradients, n, i))) / mass
    for i in range(1, 4):  # through the centering
        residual = 0.0
        for n in range(len(members)):
            residual += loss.proportions[n] * gradient[n, i]
        for n in range(len(members)):
            gradient[n, i] -= residual
    return value


@kernel
def _compute_group_gradients(loss: EnsembleLoss, x: Floats, gradients: Floats) -> None:
    planes, sharpness, proportions, members, scratch, values = loss
    for group in range(len(planes)):
        group_loss = EnsembleLoss(
            planes[group : group + 1], sharpness, proportions, members, scratch, values[:1]
        )
        evaluate_loss(group_loss, x, gradients[group])


@kernel
def _factorize(matrix: Floats) -> None:
    factorize_cholesky(matrix, 0)


def factorize_hessian_estimate(loss: EnsembleLoss, x: Floats, regularization: Floats) -> Floats:
    """The Cholesky factor of an estimate of the loss's Hessian at x, with `regularization` added to the diagonal.

    For a soft maximum it is the sharpness times the covariance of the gradients on the worst planes.
    """
    gradients = np.empty((len(loss.planes), *x.shape))
    _compute_group_gradients(loss, x, gradients)
    deviations = (gradients - gradients.mean(axis=0)).reshape(len(gradients), -1)
    matrix: Floats = deviations.T @ deviations * (loss.sharpness / len(gradients)) + np.diag(
        regularization.ravel()
    )
    _factorize(matrix)
    return matrix
