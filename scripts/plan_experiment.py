"""Plan a steering experiment for a user's state."""

import pandas as pd

from eprsteer.experiment.template import template
from eprsteer.lab.plan import plan
from eprsteer.results import parts
from eprsteer.runtime.job import Job
from eprsteer.runtime.lab_file import list_state_indices, read_lab_sample


def main(job: Job) -> None:
    arguments = {key: value for key, value in job.settings.items() if key != "options"}
    planned = plan(read_lab_sample(job, list_state_indices(job)), **arguments)
    job.save("result", planned)
    table = pd.DataFrame(columns=["setting"])
    if parts.DESIGN.is_declared_in(planned):
        # No template: a re-run would delete any counts that were typed into it here.
        table = template(planned).filter(regex="^(?!plus|minus|.*outcome)").drop_duplicates()
        table = table.assign(
            **{name: round(planned[name].item()) for name in ("detections", "detections_90")}
        )
    job.save_table("table", table.assign(recipe=str(job.archive_output("result"))), decimals=6)
