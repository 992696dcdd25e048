# The data sets as Parquet with Croissant metadata, and the run as an RO-Crate.

EXPORTED_DATASETS = sorted({*ALL_DATASETS, *AUDITED_NAMES})


rule export_dataset:
    """One data set, with every m, as a flat table that carries its source and terms."""
    input:
        states=lambda wildcards: list_state_files(wildcards.dataset),
    output:
        table="<results>/export/{dataset}.parquet",
    log:
        "<logs>/export_dataset/{dataset}.log",
    benchmark:
        "<logs>/export_dataset/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job("export_dataset", lambda wildcards: describe_dataset(wildcards.dataset)),
    shell:
        JOB


rule write_croissant:
    """The Croissant metadata of all exported tables."""
    input:
        tables=expand(rules.export_dataset.output.table, dataset=EXPORTED_DATASETS),
    output:
        metadata="<results>/export/croissant.json",
    log:
        "<logs>/write_croissant.log",
    benchmark:
        "<logs>/write_croissant.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("write_croissant", lambda wildcards: {"name": cfg.name}),
    shell:
        JOB


rule write_crate:
    """The results directory as a Workflow Run RO-Crate."""
    input:
        results=[
            *rules.write_report.output,
            *rules.write_croissant.output,
            *FIGURES,
            *STATE_RESULTS,
            *rules.singlet.input,
        ],
    output:
        metadata="<results>/ro-crate-metadata.json",
        snakefile="<results>/workflow/Snakefile",
        sources="<results>/workflow/sources.zip",
        config="<results>/workflow/config.json",
    log:
        "<logs>/write_crate.log",
    benchmark:
        "<logs>/write_crate.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 10),
    params:
        **job("write_crate", get_crate_settings),
        # As a function of the input this is not tracked, so a setting that changes no result re-runs nothing.
        config=lambda wildcards, input: cfg.model_dump_json(indent=1, exclude_unset=True),
    shell:
        f"EPRSTEER_CONFIG={{params.config:q}} {JOB}"


EXPORTS = [*rules.write_crate.output, *rules.write_croissant.output]
