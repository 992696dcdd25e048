"""Restore text settings that a parser converted to numbers, booleans or dates.

Snakemake reads `--config name=2027_01_05` as the integer 20270105, and YAML reads `select: 5:10` as 310.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from eprsteer.study.config import Config


@cache
def _list_text_keys() -> set[str]:
    """Return the keys, at any depth of the config, that accept text or a list of paths."""
    schema = Config.model_json_schema()
    fields = [
        field for part in (schema, *schema["$defs"].values()) for field in part.get("properties", {}).items()
    ]
    return {key for key, field in fields if '"string"' in json.dumps(field)} | {"files", "plans", "tests"}


def _restore_scalars(value: Any, text: Any, key: str = "") -> Any:
    """Replace the text settings in `value` with their source in `text`, the same YAML with all scalars as strings."""
    if isinstance(value, Mapping) and isinstance(text, Mapping) and key != "params":
        return {name: _restore_scalars(item, text.get(name), name) for name, item in value.items()}
    if isinstance(value, list) and isinstance(text, list) and len(value) == len(text):
        return [_restore_scalars(item, source, key) for item, source in zip(value, text, strict=True)]
    if isinstance(text, str) and not isinstance(value, str | None) and key in _list_text_keys():
        with suppress(yaml.YAMLError):
            return text if repr(yaml.safe_load(text)) == repr(value) else value
    return value


def restore_text(
    config: Mapping[str, Any], arguments: Iterable[str], files: Iterable[Path]
) -> dict[str, Any]:
    """Return `config` with its text settings as they were typed.

    `arguments` are the KEY=VALUE entries of `--config` that are in effect, and `files` the config files in order of
    falling precedence. Nested values of `--config` need no repair, since they arrive as text.
    """
    restored = dict(config)
    for key, _, text in (argument.partition("=") for argument in arguments):
        if key in _list_text_keys() and not isinstance(config[key], list | Mapping):
            restored[key] = text.strip("'\"")
    for path in files:
        with suppress(yaml.YAMLError):  # JSON that is indented with tabs
            restored = _restore_scalars(restored, yaml.load(path.read_bytes(), yaml.BaseLoader))
    return restored
