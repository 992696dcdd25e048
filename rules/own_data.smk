# A user's own data sets: from a file that we label, from a file with a column of labels, or from a function.


rule build_dataset:
    """A data set that a user's function returns."""
    output:
        states=STATES,
    log:
        "<logs>/build_dataset/{dataset}-m{m}.log",
    benchmark:
        "<logs>/build_dataset/{dataset}-m{m}.tsv"
    wildcard_constraints:
        dataset=match_any(FUNCTION_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 20),
    params:
        **job("build_dataset", get_function_settings, select_reference("dataset"), raw=get_function_files),
    shell:
        JOB


rule read_dataset:
    """The states of a user's file, and the labels of its column."""
    output:
        states="<results>/states/{dataset}/m{m}/input.nc",
    log:
        "<logs>/read_dataset/{dataset}-m{m}.log",
    benchmark:
        "<logs>/read_dataset/{dataset}-m{m}.tsv"
    wildcard_constraints:
        dataset=match_any(FILE_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1500, 10),
    params:
        **job(
            "read_dataset",
            get_reading_settings,
            raw=lambda wildcards: {"files": list_dataset_paths(wildcards.dataset, wildcards.m)},
        ),
    shell:
        JOB


rule label_dataset:
    """The solver's labels for one chunk of those states."""
    input:
        states=rules.read_dataset.output.states,
    output:
        states="<results>/states/{dataset}/m{m}/chunk{chunk}.nc",
    log:
        "<logs>/label_dataset/{dataset}-m{m}-{chunk}.log",
    benchmark:
        "<logs>/label_dataset/{dataset}-m{m}-{chunk}.tsv"
    wildcard_constraints:
        dataset=match_any(FILE_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 20),
    params:
        **job("label_dataset", get_labelling_settings, get_labelling_references),
    shell:
        JOB


rule split_dataset:
    """Join the labelled states, and split them by state into folds and a test set."""
    input:
        chunks=list_split_inputs,
    output:
        states=STATES,
    log:
        "<logs>/split_dataset/{dataset}-m{m}.log",
    benchmark:
        "<logs>/split_dataset/{dataset}-m{m}.tsv"
    wildcard_constraints:
        dataset=match_any(FILE_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job("split_dataset", get_split_settings),
    shell:
        JOB


rule join_audit:
    """The same rows and split as a data set with a label column, with the solver's labels."""
    input:
        original="<results>/states/{dataset}/m{m}.nc",
        chunks=lambda wildcards: list_label_chunks(wildcards.dataset, wildcards.m),
    output:
        states="<results>/states/{dataset}_audited/m{m}.nc",
    log:
        "<logs>/join_audit/{dataset}-m{m}.log",
    benchmark:
        "<logs>/join_audit/{dataset}-m{m}.tsv"
    wildcard_constraints:
        dataset=match_any(AUDITED_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job("join_audit"),
    shell:
        JOB


rule tabulate_own_audit:
    """What the audit found in a column of labels."""
    input:
        chunks=lambda wildcards: [
            path
            for m in list_used_setting_counts(wildcards.dataset)
            for path in list_label_chunks(wildcards.dataset, m)
        ],
    output:
        table=add_to_report(
            "<results>/tables/{dataset}/audit.csv", "Audit", "Table", "own_audit", data="{dataset}"
        ),
    log:
        "<logs>/tabulate_own_audit/{dataset}.log",
    benchmark:
        "<logs>/tabulate_own_audit/{dataset}.tsv"
    wildcard_constraints:
        dataset=match_any(AUDITED_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job(
            "tabulate_own_audit",
            lambda wildcards: {
                "m": list_used_setting_counts(wildcards.dataset),
                "source": describe_dataset(wildcards.dataset)["source"],
            },
        ),
    shell:
        JOB


rule plot_own_audit:
    """Wrong labels, separable rows and duplicates in a column of labels."""
    input:
        table=rules.tabulate_own_audit.output.table,
    output:
        png=add_to_report(
            "<results>/figures/{dataset}/audit.png", "Audit", "Figure", "own_audit", data="{dataset}"
        ),
        pdf="<results>/figures/{dataset}/audit.pdf",
    log:
        "<logs>/plot_own_audit/{dataset}.log",
    benchmark:
        "<logs>/plot_own_audit/{dataset}.tsv"
    wildcard_constraints:
        dataset=match_any(AUDITED_DATASETS),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_audit"),
    shell:
        JOB


OWN_AUDITS = expand(
    [*rules.tabulate_own_audit.output, *([] if IS_HIERARCHY else rules.plot_own_audit.output)],
    dataset=AUDITED_DATASETS,
)
