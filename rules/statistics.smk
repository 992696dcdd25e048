# Statistics beyond accuracy, on each data set's test rows, and the learning curves.


rule describe_test_rows:
    """Each test row's label, and its distance from the boundary."""
    input:
        states=expand(STATES, m=SETTING_COUNTS, allow_missing=True),
    output:
        rows="<results>/scores/{dataset}/test_rows.nc",
    log:
        "<logs>/describe_test_rows/{dataset}.log",
    benchmark:
        "<logs>/describe_test_rows/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 20),
    params:
        **job("describe_test_rows"),
    shell:
        JOB


STATISTICS_TABLES = {
    "metrics": "Metrics",
    "paired_tests": "Paired tests",
    "curves": "ROC and precision-recall points",
    "confusion": "Confusion counts",
    "calibration": "Calibration bins",
    "boundary_distance": "Distance bins",
    "misclassified": "Misclassified rows",
}
STATISTICS_FIGURES = {
    "curves": "ROC and precision-recall curves",
    "confusion": "Confusion matrices",
    "calibration": "Calibration",
    "boundary_distance": "Accuracy against distance",
}


rule tabulate_statistics:
    """Metrics, curves, confusion matrices, calibration, errors by distance, and paired tests."""
    input:
        rows=rules.describe_test_rows.output.rows,
        scores=lambda wildcards: format_run_paths(
            rules.evaluate_model.output.scores, [run for run in SEED_RUNS if run[0] == wildcards.dataset]
        ),
        predictor=rules.evaluate_predictor.output.estimates if IS_PAPERS_TASK else [],
    output:
        **{
            name: add_statistic_to_report("tables", name, "csv", title)
            for name, title in STATISTICS_TABLES.items()
        },
    log:
        "<logs>/tabulate_statistics/{dataset}.log",
    benchmark:
        "<logs>/tabulate_statistics/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1000, 10),
    params:
        **job("tabulate_statistics"),
    shell:
        JOB


rule plot_statistics:
    """The figures of those tables."""
    input:
        **{name: rules.tabulate_statistics.output[name] for name in STATISTICS_FIGURES},
    output:
        **{
            f"{name}_png": add_statistic_to_report("figures", name, "png", title)
            for name, title in STATISTICS_FIGURES.items()
        },
        **{f"{name}_pdf": f"<results>/figures/{{dataset}}/{name}.pdf" for name in STATISTICS_FIGURES},
    log:
        "<logs>/plot_statistics/{dataset}.log",
    benchmark:
        "<logs>/plot_statistics/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_statistics"),
    shell:
        JOB


rule evaluate_subset_model:
    """Score one model of the learning curve."""
    input:
        model=f"<results>/models/{CURVE_RUN}.nc",
        features=rules.evaluate_model.input.features,
        families=FAMILY_FEATURES,
    output:
        scores=f"<results>/scores/{CURVE_RUN}.nc",
    log:
        f"<logs>/evaluate_subset_model/{CURVE_RUN}.log",
    benchmark:
        f"<logs>/evaluate_subset_model/{CURVE_RUN}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(1500, 5),
    params:
        **job("evaluate_model", references=get_model_references),
    shell:
        JOB


rule tabulate_learning_curve:
    """The scores for each number of training rows."""
    input:
        scores=format_run_paths(rules.evaluate_subset_model.output.scores, CURVE_RUNS),
    output:
        table=add_to_report("<results>/learning_curve.csv", "All scores", "Learning curve", "learning_curve"),
    log:
        "<logs>/tabulate_learning_curve.log",
    benchmark:
        "<logs>/tabulate_learning_curve.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("tabulate_learning_curve"),
    shell:
        JOB


rule plot_learning_curve:
    """Test accuracy against the number of training rows."""
    input:
        table=rules.tabulate_learning_curve.output.table,
    output:
        png=add_statistic_to_report("figures", "learning_curve", "png", "Learning curves"),
        pdf="<results>/figures/{dataset}/learning_curve.pdf",
    log:
        "<logs>/plot_learning_curve/{dataset}.log",
    benchmark:
        "<logs>/plot_learning_curve/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(500, 5),
    params:
        **job("plot_learning_curve"),
    shell:
        JOB
