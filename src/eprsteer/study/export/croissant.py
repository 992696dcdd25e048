"""Croissant metadata for the exported Parquet tables."""

import json
from pathlib import Path
from typing import Any

import mlcroissant as mlc
import pyarrow as pa
import pyarrow.parquet as pq

from eprsteer.results.provenance import compute_checksum
from eprsteer.study.export.terms import Description, format_terms, get_license_url

PARQUET_TYPE = "application/x-parquet"


def _get_data_type(field: pa.Field) -> Any:
    tests = {
        mlc.DataType.BOOL: pa.types.is_boolean,
        mlc.DataType.INTEGER: pa.types.is_integer,
        mlc.DataType.FLOAT64: pa.types.is_floating,
    }
    return next((data_type for data_type, test in tests.items() if test(field.type)), mlc.DataType.TEXT)


def _describe_file(path: Path, description: Description) -> mlc.FileObject:
    return mlc.FileObject(
        id=path.name,
        name=path.name,
        description=format_terms(description),
        content_url=path.name,
        content_size=f"{path.stat().st_size} B",
        encoding_formats=[PARQUET_TYPE],
        sha256=compute_checksum(path),
    )


def _describe_records(path: Path, schema: pa.Schema, description: Description) -> mlc.RecordSet:
    fields = [
        mlc.Field(
            id=f"{path.stem}/{field.name}",
            name=field.name,
            description=field.metadata[b"description"].decode(),
            data_types=[_get_data_type(field)],
            source=mlc.Source(file_object=path.name, extract=mlc.Extract(column=field.name)),
        )
        for field in schema
    ]
    return mlc.RecordSet(
        id=path.stem,
        name=path.stem,
        description=f"A row for each state and m. {description['labels']} {format_terms(description)}",
        key=[f"{path.stem}/m", f"{path.stem}/state"],
        fields=fields,
    )


def build_croissant(study_name: str, version: str, paths: list[Path]) -> dict[str, Any]:
    """Return the JSON-LD for these tables from `write_parquet`. It must be saved in their directory."""
    schemas = {}
    for path in paths:
        with path.open("rb") as file:
            schemas[path] = pq.read_schema(file)
    descriptions = {path: json.loads(schema.metadata[b"eprsteer"]) for path, schema in schemas.items()}
    metadata = mlc.Metadata(
        name=f"eprsteer-{study_name}",
        description=f"Labelled quantum states from the eprsteer study {study_name}. Each table has its own terms.",
        conforms_to=["http://mlcommons.org/croissant/1.1"],
        version=version,
        keywords=["EPR steering", "quantum states", "classification"],
        cite_as=f"eprsteer {version}, and the source of each table that you use",
        license=[
            mlc.CreativeWork(
                id=f"{path.stem}-terms",
                name=f"Terms of {path.name}",
                description=format_terms(each),
                url=get_license_url(each),
            )
            for path, each in descriptions.items()
        ],
        data_annotation_protocol=[f"{path.stem}: {each['labels']}" for path, each in descriptions.items()],
        distribution=[_describe_file(path, descriptions[path]) for path in paths],
        record_sets=[_describe_records(path, schemas[path], descriptions[path]) for path in paths],
    )
    return dict(metadata.to_json())
