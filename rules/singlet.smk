# Proofs that no m settings steer the singlet below a visibility: make singlet


rule cover_singlet:
    """One partition of all sets of m directions."""
    output:
        cover="<results>/singlet/parts/m{m}-{chunk}.nc",
    log:
        "<logs>/cover_singlet/m{m}-{chunk}.log",
    benchmark:
        "<logs>/cover_singlet/m{m}-{chunk}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(800, 30),
    params:
        **job("cover_singlet", get_singlet_settings),
    shell:
        JOB


rule join_singlet_covers:
    """The whole cover, verified."""
    input:
        parts=expand(rules.cover_singlet.output.cover, chunk=range(cfg.singlet.jobs), allow_missing=True),
    output:
        result="<results>/singlet/m{m}.nc",
        table="<results>/singlet/m{m}.csv",
    log:
        "<logs>/join_singlet_covers/m{m}.log",
    benchmark:
        "<logs>/join_singlet_covers/m{m}.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **request_resources(1500, 60),
    params:
        **job("join_singlet_covers", get_singlet_settings),
    shell:
        JOB


rule singlet:
    input:
        expand(rules.join_singlet_covers.output, m=cfg.singlet.bounds),
