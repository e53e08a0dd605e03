"""What went wrong at the model's server, whether trying again can cure it, and what the operator should do."""

import contextlib
import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from deskbell.errors import DeskbellError
from deskbell.providers.endpoint import Endpoint

CURABLE_STATUSES = (408, 409, 429)
CURABLE_CODES = ("server_error", "rate_limit_exceeded", "server_is_overloaded", "slow_down", "timeout")
QUOTA_CODES = (
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit_balance_exhausted",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)
BAD_CONTENT_STATUSES = (400, 413, 422)


class ModelFault(DeskbellError):
    def __init__(
        self, message: str, curable: bool = False, retry_after: float = 0, billable: bool = True, status: int = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body: object = None  # of a refusal: the server's error, whole but for the key
        self.output_bytes: int | None = None  # known if the server itself called the answer off
        self.may_be_the_content = False  # something in the request was refused, so another may pass
        self.curable = curable
        self.retry_after = retry_after
        self.billable = billable  # false if the model certainly did no work


def backoff(attempt: int) -> float:
    """Seconds before the next try. Sixty of them span about ten minutes."""
    return min(0.25 * 2.0 ** min(attempt, 10), 11) * random.uniform(0.75, 1.25)


def poll_pause(polls: int) -> float:
    """Grows more gently, so that an answer is not left lying; sixty span about ten minutes too."""
    return min(0.2 * 1.3 ** min(polls, 20), 13)


def status_fault(endpoint: Endpoint, status: int, body: object, headers: Mapping[str, str]) -> ModelFault:
    message, code, param = _details(endpoint, body)
    if 300 <= status < 400:
        message = f"It has moved to {headers.get('location', 'elsewhere')[:200]}. Change the base URL."
    curable = (status in CURABLE_STATUSES or status >= 500) and code not in QUOTA_CODES
    curable &= headers.get("x-should-retry") != "false"
    fault = ModelFault(
        f"The model's server answered {status}: {message} {_advice(endpoint, status, code, param)}".strip(),
        curable,
        _retry_after(headers),
        billable=False,
        status=status,
    )
    fault.may_be_the_content = status in BAD_CONTENT_STATUSES and code not in QUOTA_CODES
    fault.body = _without_key(body, endpoint.api_key) if endpoint.api_key else body
    return fault


def _without_key(value: object, key: str) -> object:
    if isinstance(value, dict):
        return {_without_key(name, key): _without_key(item, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_key(item, key) for item in value]
    return value.replace(key, "[key]") if isinstance(value, str) else value


def reported_fault(endpoint: Endpoint, error: object, output_bytes: int | None = None) -> ModelFault:
    """An error inside a reply that began well."""
    message, code, param = _details(endpoint, error)
    curable = not code or code in CURABLE_CODES or code.startswith("5")
    fault = ModelFault(f"The model reported an error: {message} {_advice(endpoint, 200, code, param)}".strip(), curable)
    fault.output_bytes = output_bytes
    fault.may_be_the_content = not curable and code not in QUOTA_CODES
    return fault


def _details(endpoint: Endpoint, error: object) -> tuple[str, str, str]:
    fields = error if isinstance(error, dict) else {"message": error}
    message = " ".join(str(fields.get("message") or "no reason given.").split())
    if endpoint.api_key:
        message = message.replace(endpoint.api_key, "[key]")
    code = fields["type"] if fields.get("type") in QUOTA_CODES else fields.get("code")
    return message[:500], str(code or ""), str(fields.get("param") or "")


def _advice(endpoint: Endpoint, status: int, code: str, param: str) -> str:
    if code in QUOTA_CODES:
        return "Add credit to the account, or raise its limit."
    if status in (401, 403):
        return "Check OPENAI_API_KEY, or the variable that api_key_env names."
    if code == "model_not_found" or param == "model":
        return f'Replace "{endpoint.model}": set "model" in the configuration, or DESKBELL_MODEL.'
    if status == 404:
        return f'Check the base URL, that the server has "{endpoint.model}", and that it speaks the chosen "api".'
    if code == "context_length_exceeded":
        return "The request is too long for this model's context. Shorten the instructions, tools or tool results."
    if re.match(r"tools\[\d+\](\.function)?\.parameters", param) or code == "invalid_function_parameters":
        return 'Correct that tool\'s schema, or set "strict": false.'
    if re.match(r"tools\b", param):
        return "Correct the theme's tools; `deskbell check` may say how."
    if re.match(r"(input|messages)\b", param):
        return "It refused the conversation itself. Check that this model takes such content, and this much of it."
    if status in (400, 422):
        return f'Set or remove "{param}" in "params".' if param else 'Check "params" against what this model takes.'
    return ""


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            return min(max(0.0, float(headers.get(name, "")) / per_second), 86_400)
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return 0
