"""Narrow a bracket on g = 1/R, by improving an ensemble or a witness."""

from eprsteer.arrays import Floats
from eprsteer.search.radius.ensemble import EnsembleSearch
from eprsteer.search.radius.witness import WitnessSearch

_RESOLUTION_RATIO = 12  # of the witness to the ensemble, while the ensemble may decide the state


class Bracket:
    """An ensemble and a witness for one state's [a | diag(t)], which must not be zero."""

    def __init__(self, correlations: Floats, ensemble: EnsembleSearch | None = None) -> None:
        self.ensemble, self.witness = ensemble or EnsembleSearch(correlations), WitnessSearch(correlations)

    def _gap_exceeds(self, fraction: float) -> bool:
        return 0 < self.witness.estimate < self.ensemble.estimate * (1 - fraction)

    def _ensemble_is_next(self, target: float, finest: float) -> bool:
        ensemble, witness = self.ensemble, self.witness
        # If the gap exceeds the witness's expected error, the ensemble's error may be larger than expected.
        is_needed = ensemble.may_reach(target) or self._gap_exceeds(2 * witness.resolution)
        is_coarse = ensemble.resolution > max(witness.resolution / _RESOLUTION_RATIO, finest / 3)
        return bool(is_coarse and not ensemble.is_finished and is_needed)

    def narrow(self, below: float, above: float, finest: float) -> bool:
        """Improve one side, towards a proof of g < below or of g > above. False once both reach `finest`."""
        if self._ensemble_is_next(below, finest):
            self.ensemble.improve(below)
        elif self.witness.resolution > finest and not self.witness.is_finished:
            errors = 2 * (self.witness.resolution + self.ensemble.resolution)
            self.witness.improve(above, self.ensemble.estimate, long_schedule=self._gap_exceeds(errors))
        else:
            return False
        return True
