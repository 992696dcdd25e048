# The user's steering experiments: a plan for a state, and a p-value for the counts.


rule plan_experiment:
    """`eprsteer check --efficiency` on one state."""
    output:
        result="<results>/plans/{name}.nc",
        table=add_to_report("<results>/plans/{name}.csv", "Other states", "Plan", "plan", data="{name}"),
    log:
        "<logs>/plan_experiment/{name}.log",
    benchmark:
        "<logs>/plan_experiment/{name}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job("plan_experiment", get_plan_settings, raw=lambda wildcards: PLAN_PATHS[wildcards.name]),
    shell:
        JOB


rule test_experiment:
    """`eprsteer test` on one table of counts."""
    output:
        result="<results>/tests/{name}.nc",
        table=add_to_report("<results>/tests/{name}.csv", "Other states", "Test", "test", data="{name}"),
        png=add_to_report(
            "<results>/tests/{name}.png", "Other states", "Test figure", "test_figure", data="{name}"
        ),
        pdf="<results>/tests/{name}.pdf",
    log:
        "<logs>/test_experiment/{name}.log",
    benchmark:
        "<logs>/test_experiment/{name}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(700, 10),
    params:
        **job(
            "test_experiment",
            lambda wildcards: TESTS[wildcards.name].model_dump(
                exclude={"name", "path", "recipe"}, exclude_none=True
            ),
            raw=lambda wildcards: TEST_PATHS[wildcards.name],
        ),
    shell:
        JOB


STATE_RESULTS += [
    *expand(rules.plan_experiment.output, name=PLANS),
    *expand(rules.test_experiment.output, name=TESTS),
]
