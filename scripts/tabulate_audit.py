"""Count the audit's findings."""

from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.audit import build_audit_table
from eprsteer.study.ren import describe_source


def main(job: Job) -> None:
    audited = ((int(read_wildcards(each)["m"]), each) for each in job.load_each("audited"))
    job.save_table(
        "table",
        build_audit_table(audited, is_ren=True).assign(source=describe_source(job.settings["published"])),
        decimals=1,
    )
