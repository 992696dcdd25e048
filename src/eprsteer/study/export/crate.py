"""A study's results directory as a Workflow Run RO-Crate (www.researchobject.org/workflow-run-crate)."""

import mimetypes
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rocrate.rocrate import ROCrate

from eprsteer.atomic import write_atomically
from eprsteer.results.provenance import compute_checksum
from eprsteer.study.export.terms import Description, format_terms, get_license_url
from eprsteer.study.locations import WORKFLOW

type Manifests = Mapping[str, Mapping[str, Any]]

_PROFILES = {"process": "Process Run Crate", "workflow": "Workflow Run Crate"}
_PROFILE_VERSION = "0.6"
_SOURCE_PATTERNS = [
    *("Snakefile", "rules/*.smk", "scripts/*.py", "report/*.*", "envs/*.*", "profiles/default/*.*"),
    *("config/config.yaml", "resources/*.csv", "resources/*.sha256"),
]
_MEDIA_TYPES = {".nc": "application/x-netcdf", ".parquet": "application/x-parquet", "": "text/x-python"}
# Their files hold a data set's states, or can: a support vector is a state's feature.
_DATA_DIRECTORIES = {"states", "features", "models", "export"}
_MIT = "https://spdx.org/licenses/MIT"


@dataclass(frozen=True)
class WorkflowCopy:
    """The files of the crate that say what ran, and the version of Snakemake that ran them."""

    snakefile: Path
    sources: Path
    config: Path
    snakemake_version: str


def write_source_archive(path: Path) -> None:
    """Write the workflow's files, without the library, as a ZIP file whose bytes depend only on their content."""
    with write_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for source in sorted(each for pattern in _SOURCE_PATTERNS for each in WORKFLOW.glob(pattern)):
            entry = zipfile.ZipInfo(source.relative_to(WORKFLOW).as_posix())
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, source.read_bytes(), zipfile.ZIP_DEFLATED)


def _describe_file(path: Path, checksum: str | None = None) -> dict[str, Any]:
    return {
        "name": path.name,
        "encodingFormat": _MEDIA_TYPES.get(path.suffix) or mimetypes.MimeTypes().guess_file_type(path)[0],
        "contentSize": str(path.stat().st_size),
        "sha256": checksum or compute_checksum(path),
    }


def _add_entity(crate: ROCrate, identifier: str, entity_type: str | list[str], **properties: Any) -> Any:
    """Add a contextual entity, unless the crate has it, and return it."""
    return crate.get(identifier) or crate.add_jsonld({"@id": identifier, "@type": entity_type, **properties})


def _add_terms(crate: ROCrate, name: str, description: Description) -> dict[str, Any]:
    """Add a data set's license, and return the properties of the files that hold its states."""
    url = get_license_url(description)
    terms = _add_entity(
        crate,
        url or f"#terms-{name}",
        "CreativeWork",
        name=description["license"] or f"No license is known for {name}",
        description="The license's text is at its URL." if url else format_terms(description),
    )
    return {"license": terms, "creditText": description["source"], "conditionsOfAccess": description["terms"]}


def _add_results(
    crate: ROCrate, directory: Path, manifests: Manifests, descriptions: Mapping[str, Description]
) -> list[Any]:
    terms = {name: _add_terms(crate, name, each) for name, each in descriptions.items()}
    entities = []
    for name, manifest in manifests.items():
        path = Path(name)
        relative = path.relative_to(directory)
        properties = _describe_file(path, manifest["sha256"])
        properties["description"] = f"An output of the rule {manifest['rule']}."
        if relative.parts[0] in _DATA_DIRECTORIES:
            properties |= terms.get(relative.parts[1].removesuffix(".parquet"), {})
        entities.append(crate.add_file(path, relative, properties=properties))
    return entities


def _add_raw_inputs(crate: ROCrate, manifests: Manifests) -> list[Any]:
    """Describe, by name and checksum, the inputs from outside the results directory. They are not in the crate."""
    inputs = {
        checksum: Path(name).name
        for manifest in manifests.values()
        for name, checksum in manifest["inputs"].items()
        if name not in manifests
        and manifest["rule"] != "write_report"  # its raw inputs are among the sources
    }
    return [
        _add_entity(crate, f"#input-{checksum}", "CreativeWork", name=name, sha256=checksum)
        for checksum, name in inputs.items()
    ]


def _add_workflow(
    crate: ROCrate, directory: Path, copy: WorkflowCopy, manifests: Manifests
) -> tuple[Any, Any]:
    """Add the workflow with its software, and return it and the config."""
    versions = {name: each for manifest in manifests.values() for name, each in manifest["versions"].items()}
    mit = _add_entity(
        crate, _MIT, "CreativeWork", name="MIT", description="The license's text is at its URL."
    )
    workflow = crate.add_workflow(
        copy.snakefile,
        copy.snakefile.relative_to(directory),
        properties=_describe_file(copy.snakefile) | {"name": "eprsteer", "version": versions["eprsteer"]},
        main=True,
        lang="snakemake",
        lang_version=copy.snakemake_version,
    )
    sources, config = (
        crate.add_file(path, path.relative_to(directory), properties=_describe_file(path))
        for path in (copy.sources, copy.config)
    )
    workflow["description"] = "States, labels, features, models, scores and a report on EPR steering."
    sources["description"] = "The workflow's rules, scripts and resources. They import the package eprsteer."
    config["description"] = "The settings that the study was given, for eprsteer run --configfile."
    workflow["license"] = sources["license"] = mit
    workflow["hasPart"] = sources
    workflow["softwareRequirements"] = [f"{name} {version}" for name, version in sorted(versions.items())]
    parameter = crate.add_formal_parameter("configfile", "File", "#configfile", "The study's settings.")
    workflow["input"], parameter["workExample"], config["exampleOfWork"] = parameter, config, parameter
    return workflow, config


def build_crate(
    study_name: str,
    directory: Path,
    copy: WorkflowCopy,
    manifests: Manifests,
    descriptions: Mapping[str, Description],
) -> dict[str, Any]:
    """Return the content of `directory`/ro-crate-metadata.json, for the results that have these `manifests`.

    It records the day and not the time, so that two runs on one day give the same bytes.
    """
    results = {
        name: manifest
        for name, manifest in manifests.items()
        if Path(name).is_relative_to(directory) and Path(name).is_file()
    }
    crate, today = ROCrate(), datetime.now(UTC).date().isoformat()
    root = crate.root_dataset
    workflow, config = _add_workflow(crate, directory, copy, results)
    for key, name in _PROFILES.items():
        url = f"https://w3id.org/ro/wfrun/{key}/{_PROFILE_VERSION}"
        root.append_to(
            "conformsTo",
            _add_entity(crate, url, ["CreativeWork", "Profile"], name=name, version=_PROFILE_VERSION),
        )
    terms = " ".join(f"Data set {name}. {format_terms(each)}" for name, each in descriptions.items())
    root["name"], root["datePublished"] = f"The eprsteer study {study_name}", today
    root["description"] = "One run of the eprsteer workflow. Start with report.html."
    root["license"] = _add_entity(
        crate,
        "#terms",
        "CreativeWork",
        name="Terms by file",
        description=f"The workflow is under MIT. {terms}",
    )
    root["mentions"] = crate.add_action(
        workflow,
        "#run",
        [config, *_add_raw_inputs(crate, results)],
        _add_results(crate, directory, results, descriptions),
        {
            "name": f"Run of the study {study_name}",
            "description": "The file .provenance/<name>.json beside each result has its job's settings and inputs.",
            "actionStatus": "http://schema.org/CompletedActionStatus",
            "endTime": today,
        },
    )
    return dict(crate.metadata.generate())
