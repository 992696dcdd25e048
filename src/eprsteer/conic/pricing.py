"""The pricing oracle of column generation for qubits: the most violated strategies, without enumerating them.

Only best responses λ_u(x) = argmin_a F_a|x·(1, u) to points u of the sphere matter. They are the cells of an
arrangement of circles, on each of which two outcomes of a setting tie. So a sweep along both sides of every circle
visits them all.
"""

import math

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import inlined, kernel, subroutine

_CIRCLE_OFFSET = 1e-9  # of a sweep from its circle, so that coinciding circles are crossed together
_SECTORS = 2  # of each circle, each of which gives its most violated strategy
_FULL_ANGLE = 4.0  # the length of a circle in `_angle`


@inlined
def _compute_pseudo_angle(cos: float, sin: float) -> float:
    """A monotonic function of the angle, from 0 to 4, that is much cheaper than atan2."""
    part = cos / (abs(cos) + abs(sin))
    return 1 - part if sin >= 0 else 3 + part


@inlined
def _find_best_response(coefficients: Floats, x: int, cos: float, sin: float) -> int:
    best, lowest = 0, math.inf
    for a in range(coefficients.shape[1]):
        value = coefficients[x, a, 0] + coefficients[x, a, 1] * cos + coefficients[x, a, 2] * sin
        if value < lowest:
            best, lowest = a, value
    return best


@subroutine
def _restrict_to_circle(
    terms: Floats, normal: tuple[float, float, float], height: float, coefficients: Floats
) -> None:
    """On the circle normal·u = height, write each F·(1, u) as the coefficients of 1, cos and sin."""
    x, y, z = normal
    radius, sign = math.sqrt(1 - height**2), math.copysign(1.0, z)
    tilt = -1 / (sign + z)
    first, second = (
        (1 + sign * x * x * tilt, sign * x * y * tilt, -sign * x),
        (x * y * tilt, sign + y * y * tilt, -y),
    )
    for setting in range(len(terms)):
        for a in range(terms.shape[1]):
            f = terms[setting, a]
            coefficients[setting, a, 0] = f[0] + height * (f[1] * x + f[2] * y + f[3] * z)
            coefficients[setting, a, 1] = radius * (f[1] * first[0] + f[2] * first[1] + f[3] * first[2])
            coefficients[setting, a, 2] = radius * (f[1] * second[0] + f[2] * second[1] + f[3] * second[2])


@subroutine
def _find_crossings(coefficients: Floats, events: Floats) -> int:
    """Fill in rows (angle, setting, new outcome) for the changes of a best response, and return their count."""
    count, outcomes = 0, coefficients.shape[1]
    for x in range(len(coefficients)):
        for a in range(outcomes):
            for b in range(a):
                level, cos, sin = (
                    coefficients[x, a, 0] - coefficients[x, b, 0],
                    coefficients[x, a, 1] - coefficients[x, b, 1],
                    coefficients[x, a, 2] - coefficients[x, b, 2],
                )
                square = cos * cos + sin * sin
                if square <= level * level:
                    continue
                half_chord = math.sqrt(square - level * level)
                for side, outcome in ((half_chord, a), (-half_chord, b)):
                    at_cos, at_sin = (-level * cos - side * sin) / square, (side * cos - level * sin) / square
                    if outcomes == 2 or _find_best_response(coefficients, x, at_cos, at_sin) in (a, b):
                        events[count, 0], events[count, 1], events[count, 2] = (
                            _compute_pseudo_angle(at_cos, at_sin),
                            x,
                            outcome,
                        )
                        count += 1
    return count


@subroutine
def _sort_events(events: Floats, count: int, starts: Ints, order: Ints) -> None:
    """Sort by angle: a bucket sort with one bucket for each event, then an insertion sort."""
    starts[: count + 2] = 0
    for event in range(count):
        starts[int(events[event, 0] * count / _FULL_ANGLE) + 1] += 1
    for bucket in range(count + 1):
        starts[bucket + 1] += starts[bucket]
    for event in range(count):
        bucket = int(events[event, 0] * count / _FULL_ANGLE)
        order[starts[bucket]] = event
        starts[bucket] += 1
    for index in range(1, count):
        event = order[index]
        while index and events[order[index - 1], 0] > events[event, 0]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = event


@subroutine
def _sweep_circle(
    offset: Floats,
    terms: Floats,
    events: Floats,
    order: Ints,
    current: Ints,
    margins: Floats,
    event_indices: Ints,
) -> None:
    """Sweep from the strategy `current`, and record the smallest margin of each sector and its event index."""
    p, x, y, z = offset[0], offset[1], offset[2], offset[3]
    for setting in range(len(current)):
        f = terms[setting, current[setting]]
        p, x, y, z = p + f[0], x + f[1], y + f[2], z + f[3]
    sector = 0
    for index in range(len(order) + 1):
        margin = p - math.sqrt(x * x + y * y + z * z)
        if margin < margins[sector]:
            margins[sector], event_indices[sector] = margin, index
        if index < len(order):
            angle, setting, outcome = (
                events[order[index], 0],
                int(events[order[index], 1]),
                int(events[order[index], 2]),
            )
            old, new = terms[setting, current[setting]], terms[setting, outcome]
            p, x, y, z = p + new[0] - old[0], x + new[1] - old[1], y + new[2] - old[2], z + new[3] - old[3]
            current[setting], sector = outcome, min(int(angle / _FULL_ANGLE * len(margins)), len(margins) - 1)


@subroutine
def _apply_events(events: Floats, order: Ints, strategies: Ints) -> None:
    for event in order:
        strategies[int(events[event, 1])] = int(events[event, 2])


@kernel
def _sweep_circles(
    offset: Floats,
    terms: Floats,
    circles: Floats,
    scratch: tuple[Floats, Floats, Ints, Ints, Ints, Ints],
    margins: Floats,
    strategies: Ints,
) -> None:
    coefficients, events, starts, order, current, event_indices = scratch
    for sweep in range(len(margins)):
        level, x, y, z = (
            circles[sweep >> 1, 0],
            circles[sweep >> 1, 1],
            circles[sweep >> 1, 2],
            circles[sweep >> 1, 3],
        )
        length = math.sqrt(x * x + y * y + z * z)
        height = -level / length + (_CIRCLE_OFFSET if sweep & 1 else -_CIRCLE_OFFSET)
        if abs(height) < 1:
            _restrict_to_circle(terms, (x / length, y / length, z / length), height, coefficients)
            count = _find_crossings(coefficients, events)
            _sort_events(events, count, starts, order)
            for setting in range(len(current)):
                current[setting] = _find_best_response(coefficients, setting, 1.0, 0.0)
            # A tie at the start is resolved by the setting's last change.
            _apply_events(events, order[:count], current)
            _sweep_circle(offset, terms, events, order[:count], current, margins[sweep], event_indices)
            for sector in range(_SECTORS):
                for setting in range(len(current)):
                    strategies[sweep, sector, setting] = current[setting]
                _apply_events(events, order[: event_indices[sector]], strategies[sweep, sector])


def price_strategies(offset: Floats, terms: Floats) -> tuple[Floats, Ints]:
    """Strategies (count, m) from all over the sphere, including the most violated, for F = `terms` (m, k, 4).

    Their margins come first: p − |r| of (p, r) = offset + Σ_x F_λ(x)|x, which is negative outside the cone.
    """
    m, k, _ = terms.shape
    first, second = np.triu_indices(k, 1)
    # The equator is included in case no two outcomes ever tie.
    circles = np.vstack([(terms[:, first] - terms[:, second]).reshape(-1, 4), [0, 0, 0, 1]])
    capacity = 2 * len(circles)
    scratch = (
        np.empty((m, k, 3)),
        np.empty((capacity, 3)),
        np.empty(capacity + 2, int),
        np.empty(capacity, int),
        np.empty(m, int),
        np.zeros(_SECTORS, int),
    )
    margins, strategies = np.full((capacity, _SECTORS), np.inf), np.empty((capacity, _SECTORS, m), np.int8)
    _sweep_circles(
        np.ascontiguousarray(offset), np.ascontiguousarray(terms), circles, scratch, margins, strategies
    )
    visited = np.isfinite(margins)
    return margins[visited], strategies[visited]
