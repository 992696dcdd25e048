# Labels from the best measurements, and an independent check of all computed labels.


rule audit_ren:
    """Relabel the states of the data set `ren` with the best measurements."""
    input:
        states=rules.read_ren.output.states,
    output:
        states="<results>/states/ren_audited/m{m}.nc",
    log:
        "<logs>/audit_ren/m{m}.log",
    benchmark:
        "<logs>/audit_ren/m{m}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job(
            "audit_ren", lambda wildcards: cfg.audit.model_dump(), select_reference("dataset", "ren_audited")
        ),
    shell:
        JOB


rule cross_check_labels:
    """Re-solve a sample of labels with cvxpy + SCS, and fail on a disagreement."""
    input:
        states=STATES,
    output:
        table="<results>/cross_checks/{dataset}-m{m}.csv",
    log:
        "<logs>/cross_check_labels/{dataset}-m{m}.log",
    benchmark:
        "<logs>/cross_check_labels/{dataset}-m{m}.tsv"
    wildcard_constraints:
        dataset=match_any(["generated", "ren_audited", *SOLVER_LABELED, *AUDITED_NAMES]),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job("cross_check_labels", lambda wildcards: {"seed": cfg.seed, **cfg.cross_check.model_dump()}),
    shell:
        JOB


rule label_sample:
    """Random states with their best visibility at every m, to train or to test the predictor."""
    output:
        states="<results>/predictor/{sample}/{ensemble}-{chunk}.nc",
    log:
        "<logs>/label_sample/{sample}-{ensemble}-{chunk}.log",
    benchmark:
        "<logs>/label_sample/{sample}-{ensemble}-{chunk}.tsv"
    wildcard_constraints:
        sample="train|held_out|unseen",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 20),
    params:
        **job(
            "label_sample",
            lambda wildcards: get_sample_settings(getattr(cfg.predictor, wildcards.sample), wildcards),
        ),
    shell:
        JOB


# Labels from elsewhere come without directions, so for those states the audit's labels are the ones to check.
# A function's labels are compared with the solver in its own rule, and the checker confirms every level.
CROSS_CHECKS = sorted(
    {
        rules.cross_check_labels.output.table.format(
            dataset=f"{dataset}_audited" if dataset in ("ren", *AUDITED_DATASETS) else dataset, m=m
        )
        for dataset, _, _, m, _ in RUNS
        if dataset not in FUNCTION_DATASETS and not IS_HIERARCHY
    }
)
