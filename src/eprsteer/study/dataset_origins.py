"""Where each data set's states and labels come from, and on what terms they may be shared."""

from pathlib import Path

from eprsteer.study.config import Config

_REN_SOURCE = (
    "C. Ren and C. Chen, Phys. Rev. A 100, 022314 (2019); https://github.com/changbo/SteerabilityClassifier"
)
_NO_LICENSE = (
    "No licence is stated, so do not redistribute these states without the permission of their source."
)


def _describe_labels(config: Config, labels: str) -> str:
    if labels not in ("best", "protocol"):
        return f"Taken from {labels}."
    if config.task == "hierarchy":
        return "The level that eprsteer proves for all projective measurements. Undecided states are omitted."
    if labels == "protocol":
        return f"Steerable if one of {config.generated.trials} random sets of m directions steers."
    return "Steerable if the best m settings that eprsteer's search finds steer."


def describe_origin(config: Config, name: str, ren_is_published: bool) -> dict[str, str | None]:
    """Return `source`, `license` (None if there is none), `terms` and `labels` for the data set `name`."""
    base = name if name in config.dataset_entries else name.removesuffix("_audited")
    license_name: str | None = None
    if entry := config.dataset_entries.get(base):
        source, license_name = entry.source or entry.function or Path(str(entry.path)).name, entry.license
        labels = f"the column {entry.labels}" if entry.has_label_column else entry.labels
        labels = f"the function {entry.function}" if entry.function else labels
    elif base == "ren":
        source = _REN_SOURCE if ren_is_published else "the files in ren_source"
        labels = "the source's files"
    else:
        source = f"random states of the ensemble {config.generated.ensemble}, drawn by eprsteer"
        labels, license_name = config.generated.labels, "CC0-1.0"
    return {
        "source": source,
        "license": license_name,
        "terms": f"These states may be shared under {license_name}." if license_name else _NO_LICENSE,
        "labels": _describe_labels(config, labels if base == name else "best"),
    }
