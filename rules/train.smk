# The paper's classifiers, and our predictor.


rule train_model:
    """The fold models and the model refitted on all training rows."""
    input:
        features="<results>/features/{dataset}/m{m}-{feature}.nc",
    output:
        model=f"<results>/models/{RUN}.nc",
    log:
        f"<logs>/train_model/{RUN}.log",
    benchmark:
        f"<logs>/train_model/{RUN}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(3000, 20),  # most of it for CUDA's libraries
        gpu=1,
    params:
        **job("train_model", get_model_settings, get_model_references, uses_gpu=uses_torch),
    shell:
        JOB


rule train_on_subset:
    """One point of the learning curve: a model on some of the training rows."""
    input:
        features=rules.train_model.input.features,
    output:
        model=f"<results>/models/{CURVE_RUN}.nc",
    log:
        f"<logs>/train_on_subset/{CURVE_RUN}.log",
    benchmark:
        f"<logs>/train_on_subset/{CURVE_RUN}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(3000, 20),
        gpu=1,
    params:
        **job("train_model", get_model_settings, get_model_references, uses_gpu=uses_torch),
    shell:
        JOB


rule train_predictor:
    """One net that regresses the visibility for m = 2..8."""
    input:
        samples=list_sample_files(rules.label_sample.output.states, cfg.predictor.train, sample="train"),
    output:
        weights="<results>/predictor/weights.nc",
    log:
        "<logs>/train_predictor.log",
    benchmark:
        "<logs>/train_predictor.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **request_resources(3000, 60),
        gpu=1,
    params:
        **job(
            "train_predictor",
            lambda wildcards: {"seed": cfg.seed, **cfg.predictor.net.model_dump()},
            uses_gpu=lambda wildcards: True,
        ),
    shell:
        JOB
