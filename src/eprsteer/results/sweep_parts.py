"""The part that a result of `check` has if its file sweeps a parameter."""

from eprsteer.results.schema import Part, Role, Variable

SWEEP = Part(
    "sweep",
    {
        "parameter": Variable(Role.DESCRIPTION, float, "state", "its value; the attribute names it"),
        "concurrence_error": Variable(Role.ESTIMATE, float, "state", "the standard error of `concurrence`"),
        "chsh_error": Variable(Role.ESTIMATE, float, "state", "that of `chsh`"),
        "visibility_error": Variable(Role.ESTIMATE, float, "state m", "that of `visibility`"),
    },
    ("parameter_name",),
)
