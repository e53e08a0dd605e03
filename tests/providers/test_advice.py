import pytest

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import status_fault


@pytest.mark.parametrize(
    ("param", "code", "words"),
    [
        ("tools[0].parameters", None, '"strict": false'),
        ("tools[12].function.parameters", "invalid_function_parameters", '"strict": false'),
        ("tools", "array_above_max_length", "theme's tools"),
        ("input[2].content", None, "conversation"),
        ("messages.[1].role", None, "conversation"),
        ("input", "context_length_exceeded", "too long"),
        (None, "context_length_exceeded", "too long"),
        ("temperature", None, '"temperature" in "params"'),
    ],
)
def test_a_refusal_points_to_what_the_operator_can_change(param, code, words):
    error = {"message": "No.", "param": param, "code": code}
    advice = str(status_fault(Endpoint("http://127.0.0.1/v1", None, "m"), 400, error, {}))
    assert words in advice and ("params" in advice) == (param == "temperature")


@pytest.mark.parametrize(
    ("error", "headers", "curable", "pause"),
    [
        ({"code": "rate_limit_exceeded"}, {"retry-after": "2"}, True, 2),
        ({}, {"retry-after-ms": "1500", "retry-after": "2"}, True, 1.5),
        ({}, {"x-should-retry": "false"}, False, 0),
        ({"code": "project_spend_limit_exceeded"}, {}, False, 0),
        ({"type": "insufficient_quota", "code": None}, {}, False, 0),
    ],
)
def test_a_429_is_retried_only_if_and_when_that_can_help(error, headers, curable, pause):
    fault = status_fault(Endpoint("http://127.0.0.1/v1", None, "m"), 429, error, headers)
    assert (fault.curable, fault.retry_after) == (curable, pause)
