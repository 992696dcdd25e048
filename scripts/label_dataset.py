"""Label one chunk of a user's states. Labels that came with them are kept as `published_*`, for the audit."""

from eprsteer.learn.labels import BACKENDS, label_by_best_settings, label_by_random_settings
from eprsteer.learn.references import load_reference
from eprsteer.results.netcdf import extract_states
from eprsteer.runtime.job import Job

# Many states of low rank lie on the boundary for two settings, where a proof takes seconds and then fails.
_MIN_PROOF_GAP = 0.01


def main(job: Job) -> None:
    with job.open("states") as file:
        states = file.isel(state=slice(*job.settings["rows"])).compute()
    rho, m, settings = extract_states(states), int(job.wildcards["m"]), job.settings
    if "levels" in job.references:
        labeled = load_reference(job.references["levels"])(rho)
    elif "qutrits" in job.references:
        labeled = load_reference(job.references["qutrits"])(
            rho, m, settings["effort"], settings["boundary_effort"]
        )
    elif "trials" in settings:
        labeled = label_by_random_settings(
            rho, m, settings["trials"], job.rng(), BACKENDS[settings["solver"]]
        )
    else:
        prove = m == 2 and "steerable" in states
        labeled = label_by_best_settings(
            rho, m, settings["effort"], settings["boundary_effort"], prove, _MIN_PROOF_GAP
        )
    published = {f"published_{name}": states[name] for name in ("steerable", "level") if name in states}
    job.save("states", labeled.assign(published | {"source_row": states["source_row"]}))
