# States: Ren and Chen's, our own, and the test families.

STATES = "<results>/states/{dataset}/m{m}.nc"


# Compute nodes often have no network.
localrules:
    download_ren,


rule download_ren:
    """One file of Ren and Chen's data set, from the pinned commit."""
    output:
        rows="resources/downloads/ren/F1/{name}.txt",
    log:
        "resources/downloads/logs/{name}.log",
    benchmark:
        "resources/downloads/logs/{name}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(300, 10),
    params:
        **job(
            "download_ren", lambda wildcards: {"source": cfg.ren_source}, raw=lambda wildcards: REN_CHECKSUMS
        ),
    shell:
        JOB


rule read_ren:
    """States and labels from files in Ren and Chen's layout: the published ones, or the user's own."""
    input:
        rows=list_ren_files("{m}") if REN_IS_REMOTE else [],
    output:
        states="<results>/states/ren/m{m}.nc",
    log:
        "<logs>/read_ren/m{m}.log",
    benchmark:
        "<logs>/read_ren/m{m}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job(
            "read_ren",
            lambda wildcards: {"per_class": cfg.rows_per_class, "published": is_published(wildcards.m)},
            references=select_reference("dataset", "ren"),
            raw=get_raw_ren_files,
        ),
    shell:
        JOB


rule generate_states:
    """Draw and label states until a chunk has enough of each class."""
    output:
        states="<results>/states/generated/m{m}/chunk{chunk}.nc",
    log:
        "<logs>/generate_states/m{m}-{chunk}.log",
    benchmark:
        "<logs>/generate_states/m{m}-{chunk}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job("generate_states", get_generation_settings, get_generation_references),
    shell:
        JOB


rule join_generated:
    """Join the chunks and split them into folds and a test set."""
    input:
        chunks=expand(
            rules.generate_states.output.states,
            chunk=list_chunk_indices(cfg.rows_per_class, cfg.generated.chunk_size),
            allow_missing=True,
        ),
    output:
        states="<results>/states/generated/m{m}.nc",
    log:
        "<logs>/join_generated/m{m}.log",
    benchmark:
        "<logs>/join_generated/m{m}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("join_generated", lambda wildcards: {"per_class": cfg.rows_per_class}),
    shell:
        JOB


rule make_families:
    """The test families, with their truth."""
    output:
        states="<results>/states/families.nc",
    log:
        "<logs>/make_families.log",
    benchmark:
        "<logs>/make_families.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job(
            "make_families",
            get_family_settings,
            get_family_references,
        ),
    shell:
        JOB
