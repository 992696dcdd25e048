"""One example of each kind of extension. config.yaml, beside this file, registers them."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

import eprsteer

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class Nearest:
    """A model: the majority of the k nearest training rows."""

    INPUT = "vector"

    def fit(self, x, y, subsets, settings, rng):
        used = [np.isin(np.arange(len(x)), rows) for rows in subsets]
        variables = {"x": (("row", "component"), x), "y": ("row", y), "used": (("member", "row"), used)}
        return xr.Dataset(variables, attrs={"k": settings["k"]})

    def decide(self, model, x):
        points, labels, ranks = model["x"].values, model["y"].values, range(1, model.attrs["k"] + 1)
        votes = [labels[used][KDTree(points[used]).query(x, list(ranks))[1]] for used in model["used"].values]
        return np.mean(votes, axis=2) > 0.5


def compute_singular_values(rho):
    """A feature: the singular values of the correlation matrix."""
    correlations = np.einsum("iac,jbd,ncdab->nij", PAULIS, PAULIS, rho.reshape(-1, 2, 2, 2, 2)).real
    return np.linalg.svd(correlations, compute_uv=False)


def make_noisy_states(m, rows_per_class, rng, least_visibility):
    """A data set: random pure states with white noise, labelled by the best m settings."""
    kets = rng.normal(size=(8 * rows_per_class, 4, 2)).view(complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    visibility = rng.uniform(least_visibility, 1, (len(kets), 1, 1))
    rho = visibility * (kets @ kets.conj().mT) + (1 - visibility) * np.eye(4) / 4
    return rho, eprsteer.best_measurements(rho, m)["visibility"].values < 1


def make_dephased_family(size):
    """A test family: a dephased Bell state, which two settings steer at any coherence above 0."""
    coherence = np.linspace(0, 1, size)
    rho = np.zeros((size, 4, 4))
    rho[:, 0, 0] = rho[:, 3, 3] = 0.5
    rho[:, 0, 3] = rho[:, 3, 0] = coherence / 2
    return rho, {("dephased", 2): coherence > 0}
