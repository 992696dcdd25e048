# Which jobs the config asks for, and the part of the config that each of them depends on.

from functools import cache
from itertools import product

from eprsteer.learn.classes import ALL_SETTINGS
from eprsteer.learn.predictor.shipped import SHIPPED_WEIGHTS
from eprsteer.learn.references import iterate_references
from eprsteer.learn.registry import MODELS
from eprsteer.states.settings import FEW_SETTINGS
from eprsteer.study.config import REN_ROWS
from eprsteer.study.config_entries import list_names
from eprsteer.study.locations import located
from eprsteer.study.ren import matches_checksum


def list_chunk_indices(total, size):
    return range(-(-total // size))


def get_chunk_length(total, size, wildcards):
    return min(size, total - size * int(wildcards.chunk))


def get_sample_settings(sample, wildcards, settings=FEW_SETTINGS):
    """Return the settings of one chunk. They omit the total, so a larger sample reuses the full chunks."""
    return {
        "seed": cfg.seed,
        "states": get_chunk_length(sample.states, sample.chunk_size, wildcards),
        "search": sample.model_dump(include={"effort", "boundary_effort"}),
        "m": sorted(settings),
    }


def list_sample_files(pattern, sample, /, **fixed):
    chunks = list_chunk_indices(sample.states, sample.chunk_size)
    return expand(pattern, ensemble=sorted(sample.ensembles), chunk=chunks, **fixed)


# Training runs as (dataset, model, feature, m, seed): the study's own, then those of the controls.
DATASET_NAMES, MODEL_NAMES, FEATURE_NAMES = map(list_names, (cfg.datasets, cfg.models, cfg.features))
IS_HIERARCHY = cfg.task == "hierarchy"
IS_QUDIT = cfg.has_qutrits
FAMILY_NAMES = [] if IS_HIERARCHY else list_names(cfg.families.names)


def list_setting_counts(section):
    return [ALL_SETTINGS] if IS_HIERARCHY else sorted(section.m)


def list_runs(section):
    names = map(list_names, (section.datasets, section.models, section.features))
    return sorted(product(*names, list_setting_counts(section), range(section.seeds)))


SETTING_COUNTS = list_setting_counts(cfg)
SEED_RUNS = list_runs(cfg)
MAIN_RUNS = [run for run in SEED_RUNS if run[-1] == 0]
RUNS = sorted({*MAIN_RUNS}.union(*map(list_runs, cfg.controls)))
CONTROL_RUNS = sorted({*RUNS} - {*MAIN_RUNS})
CURVE_RUNS = [(*run, rows) for run in SEED_RUNS for rows in sorted(cfg.learning_curve)]
RUN = "{dataset}/{model}-{feature}-m{m}-seed{seed}"
CURVE_RUN = RUN + "-rows{rows}"
REN_RUNS = [run for run in RUNS if run[0] in ("ren", "ren_audited")]
USES_REN = bool(REN_RUNS)
ALL_DATASETS = sorted({run[0] for run in RUNS}.union(["ren", "ren_audited"] if USES_REN else []))
SHIPPED = {"weights": [SHIPPED_WEIGHTS]} if cfg.predictor.weights == "shipped" else {}


def format_run_paths(pattern, runs):
    keys = ("dataset", "model", "feature", "m", "seed", "rows")
    return [pattern.format(**dict(zip(keys, run))) for run in runs]


def select_reference(role, name=None):
    """Return the `references` of a job that runs one registry entry: `name`, or else that of the wildcard `role`."""
    return lambda wildcards: {role: REGISTRIES[role].get_entry(name or wildcards[role]).reference}


def get_family_settings(wildcards):
    """The search for qutrits is slow at large m, so their families have truth only for the m in use."""
    qutrits = {"qutrits": {"state_size": 9, "setting_counts": sorted({run[3] for run in RUNS})}}
    return {"seed": cfg.seed, "names": FAMILY_NAMES, "size": cfg.families.size} | (
        qutrits if IS_QUDIT else {}
    )


def get_family_references(wildcards):
    return {name: REGISTRIES["family"].get_entry(name).reference for name in FAMILY_NAMES}


def list_entry_references(entry, role="model"):
    """Return an entry's reference, and for a model also those in its params."""
    return [entry.reference, *iterate_references(entry.params if role == "model" else None)]


if workflow.is_main_process:
    try:  # reports a syntax error or a missing definition before any job starts
        for role, registry in REGISTRIES.items():
            for entry in registry.entries.values():
                list_dependencies(*list_entry_references(entry, role))
    except InputError as error:
        raise WorkflowError(str(error)) from None


def uses_torch(wildcards):
    return "torch" in list_dependencies(
        *list_entry_references(REGISTRIES["model"].get_entry(wildcards.model))
    )


def get_model_references(wildcards):
    """The adapters are loaded by name, so only the jobs that may need them depend on their code."""
    reference, *parts = list_entry_references(REGISTRIES["model"].get_entry(wildcards.model))
    references = {"model": reference} | {f"param{index}": part for index, part in enumerate(parts)}
    if not reference.startswith("eprsteer."):
        references["adapter"] = "eprsteer.learn.estimators.adapter"
        if uses_torch(wildcards):
            references["torch_adapter"] = "eprsteer.learn.estimators.torch_models"
    return references


def get_model_settings(wildcards):
    """A built-in model's params are the section of the config that has its name."""
    name, entry = wildcards.model, REGISTRIES["model"].get_entry(wildcards.model)
    if name in MODELS.entries and hasattr(cfg, name):
        params = getattr(cfg, name).model_dump()
    else:
        params = entry.params | {"entry": {"params": entry.params, **entry.options}}
    training = cfg.training.model_dump() if uses_torch(wildcards) else {}
    return training | params | {"seed": cfg.seed, "chunk_size": cfg.chunk_size}


def get_generation_references(wildcards):
    if IS_HIERARCHY:
        return {"dataset": "eprsteer.learn.hierarchy_labels:generate_hierarchy_dataset"}
    return select_reference("dataset", "generated")(wildcards)


def get_generation_settings(wildcards):
    unused = {"trials"} if cfg.generated.labels == "best" else {"effort", "boundary_effort"}
    labelling = cfg.generated.model_dump(exclude={"chunk_size", *unused}) | {"solver": cfg.solver}
    if IS_HIERARCHY or IS_QUDIT:
        keys = {"ensemble", "effort", "boundary_effort"} if IS_QUDIT else {"ensemble"}
        labelling = cfg.generated.model_dump(include=keys)
    return labelling | {
        "seed": cfg.seed,
        "rows_per_class": get_chunk_length(cfg.rows_per_class, cfg.generated.chunk_size, wildcards),
    }


def validate_files_exist(setting, paths):
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise WorkflowError(f"{setting}: there is no file {missing[0]}")
    return paths


REN_IS_REMOTE = "://" in cfg.ren_source
REN_DIRECTORY = Path("resources/downloads/ren") if REN_IS_REMOTE else located(cfg.ren_source)
PUBLISHED_CHECKSUMS = [ROOT / "resources" / "ren.sha256"]
REN_CHECKSUMS = {
    "checksums": PUBLISHED_CHECKSUMS + ([] if REN_IS_REMOTE else [*REN_DIRECTORY.glob("SHA256SUMS")])
}


def list_ren_files(m):
    return [REN_DIRECTORY / "F1" / f"{m}-{kind}-mixed-15features.txt" for kind in ("negtive", "positive")]


def get_raw_ren_files(wildcards):
    return REN_CHECKSUMS | ({} if REN_IS_REMOTE else {"rows": list_ren_files(wildcards.m)})


@cache
def is_published(m):
    """Return whether the files for `m` are Ren and Chen's own. Downloads are verified when they arrive."""
    setting = "ren_source must be a directory that holds F1/"
    return REN_IS_REMOTE or all(
        matches_checksum(path, PUBLISHED_CHECKSUMS)
        for path in validate_files_exist(setting, list_ren_files(m))
    )


REN_SETTING_COUNTS = {*cfg.m, *(run[3] for run in REN_RUNS)}
REN_IS_PUBLISHED = USES_REN and all([is_published(m) for m in sorted(REN_SETTING_COUNTS)])


def is_papers_data(dataset):
    """Return whether this study's scores on `dataset` are comparable with the published ones."""
    return dataset == "ren" and REN_IS_PUBLISHED and cfg.rows_per_class == REN_ROWS


def list_entry_paths(setting, entry):
    from eprsteer.lab.read import find_imaginary_file

    path = located(entry.path)
    imaginary = located(entry.imaginary) if entry.imaginary else find_imaginary_file(path)
    return validate_files_exist(setting, [each for each in (path, imaginary) if each])


LAB_FILES = {each.name: each for each in cfg.check.files}
LAB_PATHS = {each.name: list_entry_paths("check.files", each) for each in cfg.check.files}


def get_check_settings(name):
    entry = LAB_FILES[name]
    options = entry.model_dump(exclude={"name", "path", "imaginary", "settings", "prove"})
    check_settings = entry.model_dump(include={"settings", "prove"})
    return {"options": options, "chunk_size": cfg.check.chunk_size} | check_settings


@cache
def list_lab_chunks(name):
    """Count the file's states while planning: after a checkpoint, Snakemake would submit grouped jobs twice."""
    from eprsteer.runtime.job import Job
    from eprsteer.runtime.lab_file import read_lab_sample, list_state_indices

    try:
        reader_job = Job(get_check_settings(name), {}, {"files": LAB_PATHS[name]}, {}, {})
        states = list_state_indices(reader_job)
        read_lab_sample(reader_job, states[:1])
    except InputError as error:
        raise WorkflowError(f"check.files: {error}") from None
    return list_chunk_indices(len(states), cfg.check.chunk_size)


if workflow.is_main_process:
    for each in LAB_FILES:
        list_lab_chunks(each)  # reports an unreadable file before any job starts


PLANS, TESTS = ({each.name: each for each in entries} for entries in (cfg.plans, cfg.tests))
PLAN_PATHS = {name: {"files": list_entry_paths("plans", each)} for name, each in PLANS.items()}
TEST_PATHS = {
    name: {
        key: validate_files_exist("tests", [located(path)])
        for key, path in (("counts", each.path), ("recipe", each.recipe))
        if path
    }
    for name, each in TESTS.items()
}


for recipe in (path for paths in TEST_PATHS.values() for path in paths.get("recipe", [])):
    if any(path.match("results/*/plans/*.nc") for path in (recipe, recipe.resolve())):
        raise WorkflowError(
            f"tests: a re-run may replace the recipe {recipe}. Name its permanent copy in plans/archive/, which the "
            "column `recipe` of the plan's table gives, or a copy of your own outside results/."
        )


def get_plan_settings(wildcards):
    entry, plan_keys = PLANS[wildcards.name], {
        "efficiency",
        "settings",
        "steerer",
        "misalignment",
        "detector_ratio",
        "directions",
    }
    options = entry.model_dump(exclude={"name", "path", "imaginary", *plan_keys})
    return entry.model_dump(include=plan_keys, exclude_none=True) | {"options": options}


def get_singlet_settings(wildcards):
    return {"bound": cfg.singlet.bounds[int(wildcards.m)], "jobs": cfg.singlet.jobs}
