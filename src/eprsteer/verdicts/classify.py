"""From an estimate to verdicts: the searches propose, the checker confirms, and `decide_verdicts` decides."""

from collections.abc import Sequence

import numpy as np

from eprsteer.certificates.decide import decide_verdicts
from eprsteer.certificates.evidence import Witnesses
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import Result, create_result, joined
from eprsteer.results.estimates import build_estimate_variables
from eprsteer.states.estimate import Estimate
from eprsteer.verdicts.search_state import SearchState
from eprsteer.verdicts.stages import STAGES

# Large chunks fill the solver's SIMD lanes, and several chunks balance the load among threads.
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE, _TARGET_CHUNK_COUNT = 100, 500, 8
_LOSSY_CHUNK_SIZE = 8  # with loss, most of the work is done state by state


def classify_chunk(
    estimate: Estimate,
    steerer: str,
    known_witnesses: Sequence[Witnesses] = (),
    efficiency: float = 1,
    is_verdict_only: bool = False,
) -> Result:
    search_state = SearchState(estimate.orient(steerer), known_witnesses)
    for stage in STAGES:
        for certificate in stage(search_state):
            search_state.add(certificate)
    evidence = search_state.evidence
    if efficiency < 1:
        from eprsteer.verdicts.lossy_stages import search_with_loss  # only this needs SciPy

        evidence = search_with_loss(search_state, efficiency, is_verdict_only)
    decision = decide_verdicts(evidence, search_state.estimate)
    evidence.drop_witnesses(np.flatnonzero(decision.verdict == "unsteerable"))
    columns = {name: ("state", column) for name, column in decision._asdict().items()}
    return create_result(
        kinds.CLASSIFY, columns | evidence.build_variables() | build_estimate_variables(estimate), steerer
    )


def classify_estimate(
    estimate: Estimate, steerer: str, efficiency: float = 1, is_verdict_only: bool = False
) -> Result:
    """The result of `classify` for a repaired estimate, at the steering party's `efficiency`.

    With loss, `is_verdict_only` omits the searches that could only lower `settings` or prove `all_povms`.
    """
    chunk_size = min(max(len(estimate) // _TARGET_CHUNK_COUNT, _MIN_CHUNK_SIZE), _MAX_CHUNK_SIZE)
    if efficiency < 1:
        chunk_size = _LOSSY_CHUNK_SIZE
    parts = map_chunks(
        lambda rows: classify_chunk(
            estimate[rows], steerer, efficiency=efficiency, is_verdict_only=is_verdict_only
        ),
        len(estimate),
        chunk_size,
        "classify",
    )
    return parts[0] if len(parts) == 1 else joined(parts)
