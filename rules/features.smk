# Features of a data set or of the test families.


rule build_features:
    """One feature, as vectors and as matrices."""
    input:
        states="<results>/states/{states}.nc",
    output:
        features="<results>/features/{states}-{feature}.nc",
    log:
        "<logs>/build_features/{states}-{feature}.log",
    benchmark:
        "<logs>/build_features/{states}-{feature}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job(
            "build_features",
            lambda wildcards: {"seed": cfg.seed, "chunk_size": cfg.chunk_size},
            select_reference("feature"),
        ),
    shell:
        JOB
