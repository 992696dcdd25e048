"""Numerical thresholds that several packages share. g is 1/visibility."""

BRACKET_WIDTH = 5e-7  # the solver stops once its bounds on g are this close
STEERING_MARGIN = 1e-9  # steerable means that a proven lower bound on g exceeds 1 by this much
# A state's maximum deviation from Hermitian, unit trace and positive. Integrators such as QuTiP's stay well within it.
VALID_STATE = 1e-5
ROUNDING = 1e-16  # error in an entry of a state; Bob's filter divides it by the small eigenvalue of ρ_B
PURE_MARGINAL = 1e-14  # below this eigenvalue of ρ_B, the searches use only Alice's Bloch vector
DEGENERACY_TOLERANCE = 1e-10  # singular values closer than this are treated as equal

# The imperfections that a steering test assumes by default.
DEFAULT_MISALIGNMENT = 2.0  # degrees on the Bloch sphere
DEFAULT_DETECTOR_RATIO = 1.5
DEFAULT_CONFIDENCE = 0.999  # of its one-sided bounds
