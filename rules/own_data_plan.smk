# The files, chunks and settings of the jobs in own_data.smk.

from dataclasses import fields

from eprsteer.formats.options import ReadOptions
from eprsteer.study.dataset_origins import describe_origin

OWN_DATASETS = cfg.dataset_entries
FUNCTION_DATASETS = [name for name, entry in OWN_DATASETS.items() if entry.function]
FILE_DATASETS = [name for name, entry in OWN_DATASETS.items() if not entry.function]
AUDITED_DATASETS = [name for name in FILE_DATASETS if OWN_DATASETS[name].has_label_column]
AUDITED_NAMES = [f"{name}_audited" for name in AUDITED_DATASETS]
SOLVER_LABELED = [name for name in FILE_DATASETS if name not in AUDITED_DATASETS]


def match_any(names):
    """Return a wildcard constraint. Without names, the rule matches no file."""
    return "|".join(names) or "(?!)"


def fill_setting_count(text, m):
    return text and text.replace("{m}", str(m))


def list_dataset_paths(name, m):
    """Return the file of a data set's states, and that of their imaginary parts if there is one."""
    entry = OWN_DATASETS[name]
    paths = {key: fill_setting_count(getattr(entry, key), m) for key in ("path", "imaginary")}
    if entry.function:
        return validate_files_exist("datasets", [located(paths["path"])] if entry.path else [])
    return list_entry_paths("datasets", entry.model_copy(update=paths))


def get_read_options(name):
    return OWN_DATASETS[name].model_dump(include={each.name for each in fields(ReadOptions)} - {"imaginary"})


@cache
def count_file_states(name, path, imaginary=None):
    """Count the states while planning: after a checkpoint, Snakemake would submit grouped jobs twice."""
    from eprsteer.study.state_files import count_states

    try:
        return count_states(path, ReadOptions(imaginary=imaginary, **get_read_options(name)), cfg.dimensions)
    except InputError as error:
        raise WorkflowError(f"datasets: {error}") from None


def list_label_chunks(name, m):
    count = count_file_states(name, *list_dataset_paths(name, m))
    chunks = list_chunk_indices(count, OWN_DATASETS[name].chunk_size)
    return expand(rules.label_dataset.output.states, dataset=name, m=m, chunk=chunks)


def get_reading_settings(wildcards):
    entry = OWN_DATASETS[wildcards.dataset]
    return {
        "options": get_read_options(entry.name),
        "column": fill_setting_count(entry.labels, wildcards.m) if entry.has_label_column else None,
        "dimensions": list(cfg.dimensions),
        "steerable_value": entry.steerable_value,
    }


def get_labelling_settings(wildcards):
    entry = OWN_DATASETS[wildcards.dataset]
    if IS_HIERARCHY:
        search = {}
    elif entry.labels == "protocol":
        search = {"seed": cfg.seed, "trials": cfg.generated.trials, "solver": cfg.solver}
    else:
        section = cfg.audit if entry.has_label_column else cfg.generated
        search = section.model_dump(include={"effort", "boundary_effort"})
    start = entry.chunk_size * int(wildcards.chunk)
    return search | {"rows": [start, start + entry.chunk_size]}


def get_labelling_references(wildcards):
    if IS_QUDIT:
        return {"qutrits": "eprsteer.learn.qutrits.labels:label_by_best_settings"}
    return {"levels": "eprsteer.learn.hierarchy_labels:label_by_level"} if IS_HIERARCHY else {}


def list_split_inputs(wildcards):
    if wildcards.dataset in AUDITED_DATASETS:
        return expand(rules.read_dataset.output.states, **wildcards)
    return list_label_chunks(wildcards.dataset, wildcards.m)


def get_split_settings(wildcards):
    entry = OWN_DATASETS[wildcards.dataset]
    return {
        "seed": cfg.seed,
        "max_rows": cfg.max_rows_per_class,
        "source": Path(fill_setting_count(entry.path, wildcards.m)).name,
        "has_label_column": entry.has_label_column,
    }


def get_function_settings(wildcards):
    return {
        "seed": cfg.seed,
        "per_class": cfg.rows_per_class,
        "max_rows": cfg.max_rows_per_class,
        "params": OWN_DATASETS[wildcards.dataset].params,
    }


def get_function_files(wildcards):
    paths = list_dataset_paths(wildcards.dataset, wildcards.m)
    return {"path": paths} if paths else {}


def describe_dataset(name):
    """Return a data set's `source`, `license`, `terms` and how its `labels` were made."""
    return describe_origin(cfg, name, REN_IS_PUBLISHED)


def list_used_setting_counts(name):
    return sorted({run[3] for run in RUNS if run[0] in (name, f"{name}_audited")})


if workflow.is_main_process:  # reports a missing or unreadable file before any job starts
    for name in OWN_DATASETS:
        for m in list_used_setting_counts(name):
            paths = list_dataset_paths(name, m)
            if name in FILE_DATASETS:
                count_file_states(name, *paths)
