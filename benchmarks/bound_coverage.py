"""How often the bounds fail on models at the boundary: python benchmarks/bound_coverage.py [RUNS]

The confidence is low, so that a fault would show in few runs. A bound is valid if it fails in at most 1 − confidence of
the runs. The default of 3 runs only tries the script; docs/experiment_bounds.md has the results of more.
"""

import sys
from pathlib import Path
from runpy import run_path

import numpy as np

import eprsteer

BOUNDARY = run_path(str(Path(__file__).parents[1] / "tests" / "experiment" / "boundary_models.py"))
MODELS = BOUNDARY["make_models"]()
CONFIDENCE = 0.8
EVENT_COUNTS = [10**3, 10**6]
STOPPING_POINTS = [300, 1000, 3000]  # trials, after each of which the experimenter may stop


def print_row(name, size, bound, limit, values):
    ratio = f"{np.mean(values) / limit:.2f}" if limit else ""
    print(
        f"| {name} | {size} | {bound} | {np.sum(np.greater(values, limit))} of {len(values)} | {ratio} |",
        flush=True,
    )


def measure_counts(name, event_count, run_count, rng):
    tables = (MODELS[name].draw_table(event_count, rng) for _ in range(run_count))
    results = [eprsteer.steering_test(table, confidence=CONFIDENCE) for table in tables]
    for bound, limit in MODELS[name].limits.items():
        print_row(name, f"{event_count:,}", bound, limit, [result[bound].item() for result in results])
    if name.startswith("local"):
        excesses = [
            (
                each.steering_parameter
                - each.steering_bound
                - 2 * np.hypot(each.steering_parameter_error, each.steering_bound_error)
            ).item()
            for each in results
        ]
        print_row(name, f"{event_count:,}", "S_n less 2σ", 0, excesses)


def measure_trials(names, run_count, rng):
    """A source with memory, and an experimenter who reports the best result at any stopping point."""
    models, runs = [MODELS[name] for name in names], []
    for _ in range(run_count):
        trials = BOUNDARY["draw_trials_with_memory"](models, STOPPING_POINTS[-1], rng)
        options = {"confidence": CONFIDENCE, "setting_probabilities": [0.5, 0.25, 0.25]}
        runs.append([eprsteer.steering_test(trials[:count], **options) for count in STOPPING_POINTS])
    label = " / ".join(names)
    for bound in ("weight_lower", "robustness_lower"):
        limit = max(model.limits[bound] for model in models)
        print_row(
            label, "trials", bound, limit, [max(result[bound].item() for result in run) for run in runs]
        )
    if not limit:
        margins = [1 - CONFIDENCE - min(result.p_value.item() for result in run) for run in runs]
        print_row(label, "trials", "p_value", 0, margins)


if __name__ == "__main__":
    run_count, rng = int([*sys.argv, 3][1]), np.random.default_rng(2027)
    print(
        f"| model | events | bound, at confidence {CONFIDENCE} | failures | mean bound over the true value |"
    )
    for name in MODELS:
        for event_count in EVENT_COUNTS:
            measure_counts(name, event_count, run_count, rng)
    for names in (["local, with loss", "local"], ["30% singlet"]):
        measure_trials(names, run_count, rng)
