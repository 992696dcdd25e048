"""Validate an RO-Crate offline, and print its issues as JSON. It runs in the environment of envs/validator.txt.

Usage: validate_crate.py CRATE_DIRECTORY CONTEXT_FILE CACHE_FILE

The validator's offline mode reads only its HTTP cache, so the JSON-LD context is put there from CONTEXT_FILE.
"""

import json
import sys
from pathlib import Path

from requests import Request
from requests_cache import CachedResponse
from requests_cache.models import CachedRequest
from rocrate_validator import models, services
from rocrate_validator.utils.http import HttpRequester

crate, context, cache = map(Path, sys.argv[1:])
settings = models.ValidationSettings(
    rocrate_uri=str(crate), profile_identifier="workflow-run-crate-0.6", offline=True, cache_path=cache
)
url, session = json.loads(context.read_bytes())["@id"], HttpRequester().session
request = session.prepare_request(Request("GET", url))
response = CachedResponse(
    content=context.read_bytes(),
    headers={"Content-Type": "application/ld+json"},
    request=CachedRequest.from_request(request),
    status_code=200,
    url=url,
)
session.cache.responses[session.cache.create_key(request, verify=True)] = response
result = services.validate(settings)
report = {
    "executed": len(result.executed_checks),
    "skipped": sorted(check.name for check in result.skipped_checks),
    "issues": [issue.message for issue in result.get_issues()],
}
print(json.dumps(report))
