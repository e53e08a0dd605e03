"""Tells one experiment from another, so that a resume never mixes the results of two."""

import hashlib
import json
from collections.abc import Iterable

from deskbell.experiments.fields import Case
from deskbell.experiments.plan import Plan
from deskbell.experiments.prompts import Model
from deskbell.records import Json
from deskbell.records.theme import Theme, Tool

# Stored journals have fingerprints from before these fields existed, so each counts only if it is not at its default.
LATER_FIELDS: dict[type, Json] = {
    Case: {"language": None},
    Tool: {"preview": "", "kind": "function", "server": None, "name_on_server": "", "titles": {}, "is_described": True},
}


def fingerprint(plan: Plan, models: Iterable[Model], themes: Iterable[Theme]) -> str:
    """Hash everything that shapes a result."""
    parts = [
        plan.experiment.model_dump(include={"number_of_runs", "response_format", "run_depth", "really_run"}),
        [variant.model_dump(exclude={"prices", "api_key_env"}) for variant in plan.variants],
        plan.cases,
        [(it.endpoint.model, it.endpoint.is_local or it.endpoint.base_url, it.ai_config) for it in models],
        [(theme.name, theme.instructions, theme.api, theme.params, theme.tools) for theme in themes],
    ]
    return hashlib.sha256(json.dumps(parts, default=_fields).encode()).hexdigest()


def _fields(record: object) -> Json:
    defaults = LATER_FIELDS.get(type(record), {}).items()
    return dict(field for field in vars(record).items() if field not in defaults)
