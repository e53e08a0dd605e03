import pytest

from deskbell.experiments.checks import Observed
from deskbell.experiments.fields import parse_check
from tests.doubles.model import Call, Reply

CALLS = [
    {"name": "book", "arguments": {"seats": 1, "day": "Friday"}, "state": "done", "output": ""},
    {"name": "broken", "arguments": {}, "state": "failed", "output": "No."},
]
SEEN = Observed('```json\n{"city": "It’s  KÖLN"}\n```', calls=CALLS, latency_ms=200, cost_usd=0.01)


@pytest.mark.parametrize(
    ("kind", "passing", "failing"),
    [
        ("contains", "it's köln", ["Köln", "Bonn"]),
        ("not_contains", "Bonn", ["Bonn", "köln"]),
        ("regex", "K.LN", "köln"),
        ("json_schema", {"required": ["city"]}, {"properties": {"city": {"type": "number"}}}),
        ("json_schema", {}, {"$ref": "#/nowhere"}),
        ("tool_called", "book", "search"),
        ("tool_called", {"name": "book", "arguments": {"seats": 1}}, {"name": "book", "arguments": {"seats": True}}),
        ("tool_called", {"name": "book"}, "broken"),
        ("tool_not_called", "search", "broken"),
        ("max_latency_ms", 200, 199),
        ("max_cost_usd", 0.01, 0.009),
    ],
)
def test_each_check_can_pass_and_fail(kind, passing, failing):
    assert parse_check({kind: passing}).failure(SEEN) == ""
    assert parse_check({kind: failing}).failure(SEEN)


def test_rubrics_and_own_functions(lab, model):
    lab.site.write("own.py", "def short(answer, context): return len(answer) <= context['vars']['most']")
    verdicts = ['{"pass": true}', '{"pass": false, "reason": "Rude."}', "Hmm."]
    model.script(*(Reply(text) for pair in zip(["Hi.", "Go away.", "Eh."], verdicts, strict=True) for text in pair))
    checks = [{"rubric": "Is polite."}, {"python": "own.py:short"}]
    lab.write(
        prompt="Hi",
        template_values={"most": 5},
        number_of_runs=3,
        concurrency=1,
        checks=checks,
        grader={"ai_config": {"model": "judge"}},
    )
    assert lab.run().exit_code == 3
    good, rude, unclear = (row["problems"] for row in lab.rows())
    assert (good, rude) == ("", "rubric (model-graded): Rude.\npython: No reason was given.")
    assert "gave no verdict" in unclear
    assert model.requests[3].body["model"] == "judge" and "Go away." in model.requests[3].last_user_text


def test_a_plain_prompts_tool_calls_are_checked(lab, model):
    model.script(Reply(calls=[Call("book", {"day": "Friday"})]))
    tools = [{"type": "function", "function": {"name": "book"}}]
    check = {"tool_called": {"name": "book", "arguments": {"day": "${day}"}}}
    lab.write(prompt="Hi", ai_config={"model": "m", "tools": tools}, template_values={"day": "Friday"}, checks=[check])
    assert lab.run().exit_code == 0
