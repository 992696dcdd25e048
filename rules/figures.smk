# Figures, each as PNG and PDF.


rule plot_scores:
    """Figures 1 to 4: accuracies beside the published ones."""
    input:
        accuracy=rules.tabulate_accuracy.output.accuracy,
    output:
        png=add_to_report(
            "<results>/figures/{dataset}/figure{number}.png",
            "The paper's figures",
            "Figure {number}",
            "scores",
            data="{dataset}",
        ),
        pdf="<results>/figures/{dataset}/figure{number}.pdf",
    log:
        "<logs>/plot_scores/{dataset}-{number}.log",
    benchmark:
        "<logs>/plot_scores/{dataset}-{number}.tsv"
    wildcard_constraints:
        number="[1-4]",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_scores", get_comparison_settings, raw=lambda wildcards: PUBLISHED),
    shell:
        JOB


rule solve_boundaries:
    """The best m-setting boundaries of the axially symmetric states."""
    output:
        rays="<results>/states/axial_rays.nc",
    log:
        "<logs>/solve_boundaries.log",
    benchmark:
        "<logs>/solve_boundaries.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("solve_boundaries", lambda wildcards: {"size": cfg.families.size}),
    shell:
        JOB


rule plot_boundaries:
    """Figure 5: CNN-F2's boundaries beside the true ones."""
    input:
        scores=expand(
            rules.evaluate_model.output.scores,
            model="cnn",
            feature="F2",
            m=sorted(cfg.m),
            seed=0,
            allow_missing=True,
        ),
        families=rules.make_families.output.states,
        rays=rules.solve_boundaries.output.rays,
    output:
        png=add_to_report(
            "<results>/figures/{dataset}/figure5.png",
            "The paper's figures",
            "Figure 5",
            "boundaries",
            data="{dataset}",
        ),
        pdf="<results>/figures/{dataset}/figure5.pdf",
    log:
        "<logs>/plot_boundaries/{dataset}.log",
    benchmark:
        "<logs>/plot_boundaries/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job("plot_boundaries"),
    shell:
        JOB


rule plot_fewest_settings:
    """The fewest settings found to steer, over the whole triangle."""
    input:
        rays=rules.solve_boundaries.output.rays,
    output:
        png=add_to_report(
            "<results>/figures/fewest_settings.png", "Boundaries", "Fewest settings", "fewest_settings"
        ),
        pdf="<results>/figures/fewest_settings.pdf",
    log:
        "<logs>/plot_fewest_settings.log",
    benchmark:
        "<logs>/plot_fewest_settings.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 5),
    params:
        **job("plot_fewest_settings"),
    shell:
        JOB


rule find_examples:
    """Appendix C: states that need all m settings, with directions verified by cvxpy + SCS."""
    input:
        scores=expand(
            rules.evaluate_model.output.scores,
            model="cnn",
            feature="F2",
            m=sorted({*cfg.m} - {2}),
            seed=0,
            allow_missing=True,
        ),
        families=rules.make_families.output.states,
        rays=rules.solve_boundaries.output.rays,
    output:
        table=add_to_report(
            "<results>/tables/{dataset}/appendix_c.csv",
            "The paper's tables",
            "Appendix C",
            "appendix_c",
            data="{dataset}",
        ),
    log:
        "<logs>/find_examples/{dataset}.log",
    benchmark:
        "<logs>/find_examples/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1200, 10),
    params:
        **job("find_examples", lambda wildcards: {"predictor": compute_raw_checksum(SHIPPED_WEIGHTS)}),
    shell:
        JOB


rule plot_examples:
    """Appendix C's directions on the Bloch sphere."""
    input:
        table=rules.find_examples.output.table,
    output:
        png=add_to_report(
            "<results>/figures/{dataset}/appendix_c.png",
            "The paper's figures",
            "Appendix C",
            "directions",
            data="{dataset}",
        ),
        pdf="<results>/figures/{dataset}/appendix_c.pdf",
    log:
        "<logs>/plot_examples/{dataset}.log",
    benchmark:
        "<logs>/plot_examples/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_examples"),
    shell:
        JOB


rule plot_audit:
    """Wrong labels, mixed ensembles, separable rows and duplicates in the data set `ren`."""
    input:
        table=rules.tabulate_audit.output.table,
    output:
        png=add_to_report("<results>/figures/audit.png", "Audit", "Figure", "audit"),
        pdf="<results>/figures/audit.pdf",
    log:
        "<logs>/plot_audit.log",
    benchmark:
        "<logs>/plot_audit.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_audit"),
    shell:
        JOB


# A figure is made only if the study scores one of its tests.
HAS_PAPER_FIGURE = {
    1: True,
    2: "t_diagonal" in FAMILY_NAMES and min(cfg.m) <= 3,
    3: "unsteerable" in FAMILY_NAMES,
    4: "avn" in FAMILY_NAMES and 2 in cfg.m,
}
PAPER_FIGURES = [number for number, is_made in HAS_PAPER_FIGURE.items() if is_made]
HAS_BOUNDARIES = "cnn" in MODEL_NAMES and "F2" in FEATURE_NAMES and "axial" in FAMILY_NAMES
HAS_EXAMPLES = HAS_BOUNDARIES and max(cfg.m) > 2
FIGURES = [
    *expand(rules.plot_scores.output, dataset=PAPER_DATASETS, number=PAPER_FIGURES),
    *expand(rules.plot_statistics.output, dataset=DATASET_NAMES),
    *expand(rules.plot_learning_curve.output, dataset=DATASET_NAMES) * bool(CURVE_RUNS),
    *expand(rules.plot_boundaries.output, dataset=PAPER_DATASETS) * HAS_BOUNDARIES,
    *expand(rules.plot_examples.output, dataset=PAPER_DATASETS) * HAS_EXAMPLES,
    *(rules.plot_fewest_settings.output if PAPER_DATASETS else []),
    *(rules.plot_audit.output if USES_REN else []),
]
TABLES = [
    rules.tabulate_accuracy.output.accuracy,
    rules.tabulate_accuracy.output.runs,
    *([rules.tabulate_accuracy.output.controls] if CONTROL_RUNS else []),
    *([rules.evaluate_predictor.output.table] if IS_PAPERS_TASK else []),
    *expand(rules.tabulate_statistics.output, dataset=DATASET_NAMES),
    *(rules.tabulate_learning_curve.output if CURVE_RUNS else []),
    *expand(rules.judge_claims.output, dataset=PAPER_DATASETS),
    *expand(rules.tabulate_paper.output, dataset=PAPER_DATASETS),
    *expand(rules.find_examples.output, dataset=PAPER_DATASETS) * HAS_EXAMPLES,
    *(rules.tabulate_audit.output if USES_REN else []),
]
