"""Count the audit's findings in all rows of a user's labelled file."""

from eprsteer.learn.classes import ALL_SETTINGS
from eprsteer.learn.joining import iterate_labeled
from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.audit import build_audit_table, build_level_audit_table


def main(job: Job) -> None:
    chunks = iterate_labeled(job.inputs["chunks"])
    if job.settings["m"] == [ALL_SETTINGS]:
        table = build_level_audit_table(chunks)
    else:
        table = build_audit_table((int(read_wildcards(chunk)["m"]), chunk) for chunk in chunks)
    job.save_table("table", table.assign(source=job.settings["source"]), decimals=1)
