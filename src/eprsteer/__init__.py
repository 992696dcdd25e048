"""Decide whether a quantum state is EPR-steerable."""

from importlib import import_module
from typing import Any

_EXPORT_MODULES = {
    "visibility": "verdicts.visibility",
    "best_measurements": "verdicts.best",
    "assemblage": "states.measurements",
    "make_state": "states.families",
    "make_measurements": "states.measurement_sets",
    "apply_channel": "states.channels",
    "quantify": "verdicts.quantify",
    "quantify_incompatibility": "verdicts.incompatibility",
    "bound_schmidt_number": "verdicts.schmidt_number",
    "quantify_tripartite": "verdicts.tripartite",
    "register_measure": "certificates.measures.registry",
    "critical_efficiency": "verdicts.best",
    "threshold": "verdicts.threshold",
    "critical_radius": "verdicts.radius",
    "classify": "lab.classify",
    "classify_hierarchy": "lab.hierarchy",
    "compute_phase_diagram": "verdicts.phase_diagram",
    "optimize_filter": "verdicts.filters",
    "plan": "lab.plan",
    "template": "experiment.template",
    "simulated_counts": "experiment.template",
    "steering_test": "lab.test",
    "certify_randomness": "verdicts.randomness",
    "compute_steering_bound": "experiment.steering_bound",
    "plot_steering_parameter": "plots.experiment",
    "verify": "lab.verify",
    "features": "learn.featurize",
    "predict": "learn.predict",
    "read_states": "lab.read",
    "read_sample": "lab.read",
    "plot_ellipsoid": "plots.ellipsoid",
    "plot_measurements": "plots.measurements",
    "plot_phase_diagram": "plots.phase_diagram",
    "save": "results.netcdf",
    "load": "results.migration",
    "joined": "results.dataset",
    "InputError": "errors",
    "ConvergenceWarning": "verdicts.convergence",
}
__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'eprsteer' has no attribute {name!r}")
    return getattr(import_module(f"eprsteer.{_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
