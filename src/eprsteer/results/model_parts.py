"""The part of the result of `predict` for a classifier of the task `hierarchy`."""

from eprsteer.results.schema import Part, Role, Variable

ESTIMATED_LEVEL = Part(
    "estimated_level",
    {"level": Variable(Role.ESTIMATE, str, "state", "as in `classify_hierarchy`, but not proved")},
)
