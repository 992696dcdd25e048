"""Write the report, and its summary."""

import pandas as pd

from eprsteer.atomic import write_atomically
from eprsteer.runtime.job import Job
from eprsteer.study.report.explorer import TABLE_NAMES, Panel, iterate_panels
from eprsteer.study.report.findings import Findings
from eprsteer.study.report.page import Result, render_page


def main(job: Job) -> None:
    directory = job.outputs["page"][0].parent
    results = {path.relative_to(directory).as_posix(): Result(path) for path in job.inputs["shown"]}
    accuracy, runs = results["accuracy.csv"].read_table(), results["runs.csv"].read_table()
    published = job.table("published")
    if not job.settings["papers_task"]:
        published = published.head(0)
    all_findings = []
    panels: list[Panel] = []
    for dataset in job.settings["datasets"]:
        claims = results.get(f"tables/{dataset}/claims.csv")
        findings = Findings(
            dataset,
            job.settings,
            scores=accuracy[accuracy["dataset"] == dataset],
            runs=runs[runs["dataset"] == dataset],
            published=published,
            paired=results[f"tables/{dataset}/paired_tests.csv"].read_table(),
            claims=claims.read_table() if claims else None,
        )
        tables = {name: results[f"tables/{dataset}/{name}.csv"].read_table() for name in TABLE_NAMES}
        all_findings.append(findings)
        panels.extend(iterate_panels(findings, tables))
    context = {
        "study": job.settings,
        "found": all_findings,
        "panels": panels,
        "version": job.origin["versions"]["eprsteer"],
        "cross_checked": sum(len(pd.read_csv(path)) for path in job.inputs["cross_checks"]),
    }
    texts = {
        "page": render_page(job.inputs["template"][0], job.inputs["captions"], results, context),
        "summary": "\n\n".join(each.format_text() for each in all_findings) + "\n",
    }
    for name, text in texts.items():
        with write_atomically(job.outputs[name][0]) as temporary:
            temporary.write_text(text, encoding="utf-8")
