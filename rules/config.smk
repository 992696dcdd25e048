# The validated config, and the paths that follow from it.

from snakemake.exceptions import WorkflowError

from eprsteer.errors import InputError
from eprsteer.study.config import validate_config
from eprsteer.study.config_text import restore_text


def list_config_arguments():
    """Return the entries of `--config` that are in effect. An imported workflow may get another config."""
    parsed, entries = workflow.config_settings.config, workflow.config_settings.config_args
    keys = {key for key in parsed if key in config and repr(config[key]) == repr(parsed[key])}
    return [entry for entry in entries if entry.partition("=")[0] in keys]


CONFIG_FILES = [*reversed(workflow.config_settings.configfiles), ROOT / "config" / "config.yaml"]
config.update(restore_text(config, list_config_arguments(), CONFIG_FILES))

try:
    cfg = validate_config(config)
except InputError as error:
    raise WorkflowError(str(error)) from None

REGISTRIES = cfg.build_registries()

if workflow.is_main_process:
    logger.info(f"Study: {cfg.name}", extra={"study_directory": Path("results", cfg.name).absolute()})


def announce_default_target(wildcards):
    """Tell the logger plugin that the rule `all` is a target, so summary.txt will be up to date. Adds no input."""
    logger.info("Target: the whole study", extra={"updates_summary": True})
    return []


PUBLISHED = {"published": [ROOT / "resources" / "paper_accuracy.csv"]}


# Results go to results/<name>/. A workflow that imports this one may set other pathvars.
pathvars:
    results=f"results/{cfg.name}",
    logs=f"results/{cfg.name}/logs",


wildcard_constraints:
    m=r"\d",
    chunk=r"\d+",
    seed=r"\d+",
    rows=r"\d+",
    dataset="|".join(REGISTRIES["dataset"].entries),
    model=r"\w+",
    feature=r"\w+",
