# The page that a study ends with.

PAGE_SOURCES = {
    "template": [ROOT / "report" / "page.html"],
    "includes": sorted(
        path for pattern in ("*.html", "*.css", "*.js") for path in ROOT.glob(f"report/{pattern}")
    ),
    "captions": sorted((ROOT / "report").glob("*.rst")),
}


rule write_report:
    """What was run and found, with every figure and table and what made it, in one file."""
    input:
        cross_checks=CROSS_CHECKS,
        shown=[*FIGURES, *TABLES, *OWN_AUDITS, *(path for path in STATE_RESULTS if not path.endswith(".nc"))],
    output:
        page="<results>/report.html",
        summary="<results>/summary.txt",
    log:
        "<logs>/write_report.log",
    benchmark:
        "<logs>/write_report.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job("write_report", get_report_settings, raw=lambda wildcards: PUBLISHED | PAGE_SOURCES),
    shell:
        JOB


include: "export.smk"
