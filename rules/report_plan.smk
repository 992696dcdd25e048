# The inputs and settings of the jobs that score, report and export.


def list_state_files(dataset):
    """Return a data set's file for each m that the study uses. A user's files need not exist for other m."""
    source = dataset if dataset in OWN_DATASETS else dataset.removesuffix("_audited")
    settings = {*list_used_setting_counts(source), *([] if source in OWN_DATASETS else SETTING_COUNTS)}
    return expand(STATES, dataset=dataset, m=sorted(settings))


def get_comparison_settings(wildcards):
    return {"papers_data": is_papers_data(wildcards.dataset)}


def add_statistic_to_report(directory, name, suffix, title):
    path = f"<results>/{directory}/{{dataset}}/{name}.{suffix}"
    return add_to_report(path, "Statistics of the classifiers", title, name, data="{dataset}")


def get_report_settings(wildcards):
    return cfg.model_dump(include={"name", "seed", "seeds", "task"}) | {
        "datasets": {name: describe_dataset(name) for name in DATASET_NAMES},
        "papers_task": IS_PAPERS_TASK,
        "ren_is_published": REN_IS_PUBLISHED,
        "papers_data": list(filter(is_papers_data, DATASET_NAMES)),
    }


def get_crate_settings(wildcards):
    datasets = {name: describe_dataset(name) for name in EXPORTED_DATASETS}
    return {"name": cfg.name, "snakemake": version("snakemake"), "datasets": datasets}
