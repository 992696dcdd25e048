# States beyond the paper: published ladders, a catalogue of labelled random states, and the user's own files.


rule tabulate_ladders:
    """Our best measurements beside published ones, for each number of settings."""
    output:
        table=add_to_report("<results>/tables/ladders.csv", "Other states", "Ladders", "ladders"),
    log:
        "<logs>/tabulate_ladders.log",
    benchmark:
        "<logs>/tabulate_ladders.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 10),
    params:
        **job(
            "tabulate_ladders",
            lambda wildcards: {"m_max": cfg.ladders},
            raw=lambda wildcards: {"published": [ROOT / "resources" / "published_ladders.csv"]},
        ),
    shell:
        JOB


rule label_catalogue:
    """One chunk of the catalogue: visibilities for every m, and verdicts with certificates."""
    output:
        states="<results>/catalogue/{ensemble}/chunk{chunk}.nc",
    log:
        "<logs>/label_catalogue/{ensemble}-{chunk}.log",
    benchmark:
        "<logs>/label_catalogue/{ensemble}-{chunk}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(800, 10),
    params:
        **job(
            "label_catalogue",
            lambda wildcards: get_sample_settings(cfg.catalogue, wildcards, cfg.catalogue.m)
            | cfg.catalogue.model_dump(include={"prove", "prove_settings", "efficiency"}),
        ),
    shell:
        JOB


rule tabulate_catalogue:
    """Count the catalogue's labels, a chunk at a time."""
    input:
        chunks=list_sample_files(rules.label_catalogue.output.states, cfg.catalogue),
    output:
        table=add_to_report("<results>/catalogue/summary.csv", "Other states", "Catalogue", "catalogue"),
    log:
        "<logs>/tabulate_catalogue.log",
    benchmark:
        "<logs>/tabulate_catalogue.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 10),
    params:
        **job("tabulate_catalogue"),
    shell:
        JOB


rule check_lab_states:
    """`eprsteer check` on one chunk of a file."""
    output:
        result="<results>/check/{name}/chunk{chunk}.nc",
    log:
        "<logs>/check_lab_states/{name}-{chunk}.log",
    benchmark:
        "<logs>/check_lab_states/{name}-{chunk}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 20),
    params:
        **job(
            "check_lab_states",
            lambda wildcards: get_check_settings(wildcards.name),
            raw=lambda wildcards: {"files": LAB_PATHS[wildcards.name]},
        ),
    shell:
        JOB


rule join_lab_checks:
    """One file's verdicts, with certificates and as a table."""
    input:
        chunks=lambda wildcards: expand(
            rules.check_lab_states.output.result, chunk=list_lab_chunks(wildcards.name), name=wildcards.name
        ),
    output:
        result="<results>/check/{name}.nc",
        table=add_to_report("<results>/check/{name}.csv", "Other states", "Verdicts", "check", data="{name}"),
    log:
        "<logs>/join_lab_checks/{name}.log",
    benchmark:
        "<logs>/join_lab_checks/{name}.tsv"
    wildcard_constraints:
        name=r"[\w.-]+",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(2000, 5),
    params:
        **job("join_lab_checks"),
    shell:
        JOB


STATE_RESULTS = [
    *(rules.tabulate_ladders.output if cfg.ladders > 1 else []),
    *expand(rules.join_lab_checks.output, name=LAB_FILES),
    *(rules.tabulate_catalogue.output if cfg.catalogue.ensembles else []),
]
