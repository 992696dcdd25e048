"""Simulate steering experiments: python benchmarks/experiment.py validity|power [RUNS]"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from runpy import run_path

import numpy as np
from threadpoolctl import threadpool_limits

import eprsteer
from eprsteer.experiment.checker.e_value import FIVE_SIGMA
from eprsteer.experiment.checker.plan import load_plan

Lab = run_path(str(Path(__file__).parents[1] / "tests" / "experiment" / "conftest.py"))["Lab"]

EVENTS = [100, 10**4, 10**6]
LEVELS = [0.1, 0.01, 0.001]
ASSUMPTIONS = {"ideal": {"misalignment": 0, "detector_ratio": 1}, "2°": {"detector_ratio": 1}, "default": {}}


def simulate_p_value(plan, rows, probabilities, events, rng, recipe, assumptions):
    """For the plan's cells in the slice `rows`."""
    counts = Lab.draw_counts(probabilities[rows], plan.shares[rows], int(events), rng)
    table = Lab.build_table(*(each[rows] for each in plan.cells), counts)
    return eprsteer.steering_test(table, recipe, **assumptions).p_value.item()


def estimate_rejection_rates(run_count, plan, probabilities, recipe, event_count, rng):
    """Every other run leaves out the rows with exchanged detectors."""
    p_values = [
        simulate_p_value(plan, slice(0, None, 1 + run % 2), probabilities, event_count, rng, recipe, {})
        for run in range(run_count)
    ]
    return np.less_equal.outer(p_values, LEVELS).mean(axis=0)


def measure_validity(executor, run_count, rng):
    planned = eprsteer.plan(Lab.make_werner_state(0.95), 0.62, 3)
    plan = load_plan(planned.isel(state=0))
    submit = partial(executor.submit, estimate_rejection_rates, run_count, plan)
    futures = {
        (name, recipe is not None): [submit(probabilities, recipe, count, *rng.spawn(1)) for count in EVENTS]
        for (name, probabilities), recipe in product(Lab.make_local_models(plan).items(), (planned, None))
    }
    print(
        f"| model | recipe | the highest rate of p ≤ {LEVELS} over {EVENTS} events, {run_count} runs each |"
    )
    for (name, has_recipe), row in futures.items():
        rates = np.max([future.result() for future in row], axis=0)
        print(f"| {name} | {has_recipe} | {rates.tolist()} |", flush=True)


def estimate_detections(run_count, initial, *arguments):
    """The events that reach 5σ half the time, by Robbins and Monro's method."""
    plan, rows, probabilities, *others = arguments
    logs = [np.log(initial)]
    for run in range(run_count):
        success = simulate_p_value(plan, rows, probabilities, np.exp(logs[-1]), *others) <= FIVE_SIGMA
        logs.append(logs[-1] + (0.5 - success) / (run + 10) ** 0.7)
    return np.exp(np.mean(logs[run_count // 4 :]))


def measure_power(executor, run_count, rng):
    submit, futures = partial(executor.submit, estimate_detections, run_count), {}
    for (p, efficiency), (name, assumptions) in product(
        [(0.75, 1), (0.95, 0.62), (0.99, 0.62)], ASSUMPTIONS.items()
    ):
        planned = eprsteer.plan(Lab.make_werner_state(p), efficiency, 3, **assumptions)
        plan, detections = load_plan(planned.isel(state=0)), planned.detections.item()
        truth = Lab.compute_probabilities(
            Lab.make_werner_state(p), plan.directions[plan.cells.setting], plan.cells.directions, efficiency
        )
        cases = [
            (1, slice(None), planned),
            (1.8, slice(None), None),
            (1, plan.cells.orientation > 0, planned),
        ]
        futures[f"| {p} | {efficiency} | {name} | {detections:.0f} |"] = [
            submit(factor * detections, plan, rows, truth, *rng.spawn(1), recipe, assumptions)
            for factor, rows, recipe in cases[: 2 + (name == "default")]
        ]
    print(
        "| Werner p | efficiency | assumptions | planned | with the recipe | without | with it, no exchange |"
    )
    for label, row in futures.items():
        print(label, *(f"{future.result():.0f} |" for future in row), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        measure = {"validity": measure_validity, "power": measure_power}[sys.argv[1]]
        measure(pool, int([*sys.argv, 100][2]), np.random.default_rng(2029))
