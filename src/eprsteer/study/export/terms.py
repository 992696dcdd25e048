"""The source and the terms of a data set, as the exports state them."""

from collections.abc import Mapping
from typing import Any

type Description = Mapping[
    str, Any
]  # `source`, `labels`, `terms`, and `license`, which is None if none is known


def get_license_url(description: Description) -> str | None:
    """Return the URL of a license that is given as a URL or as an SPDX identifier."""
    identifier = description["license"]
    return identifier and (identifier if "://" in identifier else f"https://spdx.org/licenses/{identifier}")


def format_terms(description: Description) -> str:
    return f"Source: {description['source'].rstrip('.')}. {description['terms']}"
