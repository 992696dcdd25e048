# Steerability classifiers for two-qubit states: states → labels → features → models → scores → figures.

from pathlib import Path

ROOT = Path(str(workflow.current_basedir))


configfile: str(ROOT / "config" / "config.yaml")


report: "report/study.rst"


include: "rules/config.smk"
include: "rules/job.smk"
include: "rules/plan.smk"
include: "rules/data.smk"
include: "rules/own_data_plan.smk"
include: "rules/own_data.smk"
include: "rules/labels.smk"
include: "rules/features.smk"
include: "rules/train.smk"
include: "rules/report_plan.smk"
include: "rules/evaluate.smk"
include: "rules/figures.smk"
include: "rules/states.smk"
include: "rules/experiments.smk"
include: "rules/singlet.smk"
include: "rules/report.smk"
include: "rules/snakemake_internals.smk"


rule all:
    default_target: True
    input:
        rules.write_report.output,
        EXPORTS,
        STATE_RESULTS,
        rules.singlet.input,
        announce_default_target,
