# Scores, and the tables made from them.

CONTROLS = "<results>/controls.csv"
FAMILY_FEATURES = "<results>/features/families-{feature}.nc" if FAMILY_NAMES else []
# Only the paper's task, the steering of two qubits, has the predictor and the paper's figures, tables and claims.
IS_PAPERS_TASK = not (IS_HIERARCHY or IS_QUDIT)
PAPER_DATASETS = DATASET_NAMES if IS_PAPERS_TASK else []


rule evaluate_model:
    """Score one model on its data set and on every family."""
    input:
        model=rules.train_model.output.model,
        features=rules.train_model.input.features,
        families=FAMILY_FEATURES,
    output:
        scores=f"<results>/scores/{RUN}.nc",
    log:
        f"<logs>/evaluate_model/{RUN}.log",
    benchmark:
        f"<logs>/evaluate_model/{RUN}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1500, 5),
    params:
        **job("evaluate_model", references=get_model_references),
    shell:
        JOB


rule evaluate_predictor:
    """Score the predictor on held-out samples, the data sets' test rows and every family."""
    input:
        weights=[] if SHIPPED else rules.train_predictor.output.weights,
        held_out=list_sample_files(
            rules.label_sample.output.states, cfg.predictor.held_out, sample="held_out"
        ),
        unseen=list_sample_files(rules.label_sample.output.states, cfg.predictor.unseen, sample="unseen"),
        datasets=[path for name in ALL_DATASETS for path in list_state_files(name)],
        families=rules.make_families.output.states,
    output:
        table=add_to_report("<results>/tables/predictor.csv", "Predictor", "Accuracy and error", "predictor"),
        estimates="<results>/scores/predictor.nc",
    log:
        "<logs>/evaluate_predictor.log",
    benchmark:
        "<logs>/evaluate_predictor.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 5),
    params:
        **job("evaluate_predictor", raw=lambda wildcards: SHIPPED),
    shell:
        JOB


rule tabulate_accuracy:
    """Every score: runs.csv for each seed, accuracy.csv for their means, and controls.csv for the controls."""
    input:
        scores=format_run_paths(rules.evaluate_model.output.scores, SEED_RUNS),
        controls=format_run_paths(rules.evaluate_model.output.scores, CONTROL_RUNS),
        predictor=rules.evaluate_predictor.output.table if IS_PAPERS_TASK else [],
    output:
        accuracy=add_to_report("<results>/accuracy.csv", "All scores", "Accuracy", "accuracy"),
        runs=add_to_report("<results>/runs.csv", "All scores", "Each seed", "runs"),
        controls=add_to_report(CONTROLS, "All scores", "Controls", "controls") if CONTROL_RUNS else CONTROLS,
    log:
        "<logs>/tabulate_accuracy.log",
    benchmark:
        "<logs>/tabulate_accuracy.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("tabulate_accuracy"),
    shell:
        JOB


rule tabulate_paper:
    """Appendices A and B, and the misclassified areas of Figure 5."""
    input:
        accuracy=rules.tabulate_accuracy.output.accuracy,
        svms=lambda wildcards: format_run_paths(
            rules.train_model.output.model,
            [run for run in MAIN_RUNS if run[:2] == (wildcards.dataset, "svm")],
        ),
    output:
        appendix_a=add_to_report(
            "<results>/tables/{dataset}/appendix_a.csv",
            "The paper's tables",
            "Appendix A",
            "appendix_a",
            data="{dataset}",
        ),
        appendix_b=add_to_report(
            "<results>/tables/{dataset}/appendix_b.csv",
            "The paper's tables",
            "Appendix B",
            "appendix_b",
            data="{dataset}",
        ),
        areas=add_to_report(
            "<results>/tables/{dataset}/misclassified_area.csv",
            "Boundaries",
            "Misclassified area",
            "misclassified_area",
            data="{dataset}",
        ),
    log:
        "<logs>/tabulate_paper/{dataset}.log",
    benchmark:
        "<logs>/tabulate_paper/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("tabulate_paper", raw=lambda wildcards: PUBLISHED),
    shell:
        JOB


rule judge_claims:
    """The paper's claims against our scores."""
    input:
        runs=rules.tabulate_accuracy.output.runs,
        controls=rules.tabulate_accuracy.output.controls,
    output:
        table=add_to_report(
            "<results>/tables/{dataset}/claims.csv",
            "Claims",
            "The paper's claims",
            "claims",
            data="{dataset}",
        ),
    log:
        "<logs>/judge_claims/{dataset}.log",
    benchmark:
        "<logs>/judge_claims/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("judge_claims", get_comparison_settings, raw=lambda wildcards: PUBLISHED),
    shell:
        JOB


rule tabulate_audit:
    """What the audit found in the data set `ren`."""
    input:
        audited=expand(rules.audit_ren.output.states, m=sorted(cfg.m)),
    output:
        table=add_to_report("<results>/tables/audit.csv", "Audit", "Table", "audit"),
    log:
        "<logs>/tabulate_audit.log",
    benchmark:
        "<logs>/tabulate_audit.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job("tabulate_audit", lambda wildcards: {"published": REN_IS_PUBLISHED}),
    shell:
        JOB


include: "statistics.smk"
