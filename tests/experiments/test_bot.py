"""A theme as the target."""

import hashlib
import json
from types import SimpleNamespace

import pytest

from deskbell.records.saved_test import Script
from deskbell.web.admin.saved_tests.checks import as_experiment
from tests.doubles.model import Call, Reply
from tests.support.site import tool
from tests.support.waiting import wait_for

FUNCTIONS = """
    from pathlib import Path

    def look(arguments, context):
        return f"Real, for {context.visitor}."

    def book(arguments):
        Path(__file__).parents[1].joinpath("booked").touch()
        return "Booked."
"""


@pytest.fixture(autouse=True)
def bot(site):
    tools = [tool("look", read_only=True), tool("book", confirm=True)]
    site.theme(tools=tools, model="scripted", limits={"daily_usd": 0.000001}).functions(FUNCTIONS)


def is_erased(site):
    return not site.inside.store.database.query("SELECT id FROM conversations")


@pytest.mark.parametrize("really_run", [[], ["book"]])
def test_only_read_only_and_named_tools_really_run(lab, model, really_run):
    model.script(Reply(calls=[Call("look"), Call("book")]), Reply("Done."))
    case = {"turns": ["Book it."], "visitor": {"sub": "7"}, "checks": [{"tool_called": "book"}]}
    assert lab.write(theme="default", cases=[case], really_run=really_run).run().exit_code == 0
    assert model.requests[1].tool_outputs[0] == "Real, for {'sub': '7'}."
    assert (lab.directory / "booked").exists() == bool(really_run)
    assert is_erased(lab.site)


def test_turns_share_a_history_and_fixed_outputs_count_through_them(lab, model):
    model.respond = lambda request: (
        Reply(*request.tool_outputs) if request.tool_outputs else Reply(calls=[Call("look")])
    )
    turns = [{"message": "One?", "checks": [{"contains": "first"}]}, "Two?"]
    case = {"turns": turns, "tool_outputs": {"look": ["first", {"n": 2}]}, "checks": [{"contains": '{"n": 2}'}]}
    variant = {"ai_config": {"model": "other", "temperature": 0}, "overrides": {"instructions": "Be curt."}}
    assert lab.write(theme="default", cases=[case], variants=[variant]).run().exit_code == 0
    last = model.requests[-1].body
    assert (last["model"], last["temperature"]) == ("other", 0) and "Be curt." in str(last) and "One?" in str(last)
    assert (lab.folder() / "run-1.turn-1.txt").read_text() == "trial\nOne?\nfirst\n"


def test_a_saved_test_keeps_the_outputs_of_a_built_in_tool(lab, model):
    site = lab.site.amend(handover=True).inside
    outputs = {"ask_for_staff": ["Nobody is in."], "removed": ["Gone."]}
    script = Script("Staff", ["A person!"], outputs, must_say=[], must_not_say=[])
    exported = as_experiment(site, site.published_theme("default"), [SimpleNamespace(script=script)])
    model.script(Reply(calls=[Call("ask_for_staff", {"reason": "Asked."})]), Reply("Sorry."))
    assert lab.write(**exported, checks=[{"tool_called": "ask_for_staff"}]).run().exit_code == 0
    assert model.requests[1].tool_outputs == ["Nobody is in."]


def test_the_themes_key_goes_to_no_other_server(lab, model):
    lab.site.set(OWN_KEY="sk-of-the-theme")
    lab.site.amend(base_url=f"{model.url}/own", api_key_env="OWN_KEY")
    result = lab.write(theme="default", prompt="Hi", base_url=model.url).run()
    assert "OWN_KEY, would go to another server" in result.output and not model.requests


def test_the_key_file_serves_a_theme_on_the_experiments_server(lab, model):
    lab.site.set(OPENAI_BASE_URL=f"{model.url}/other")
    lab.site.write("key.txt", model.api_key)
    assert lab.write(theme="default", prompt="Hi", base_url=model.url, api_key_file="key.txt").run().exit_code == 0


def test_the_limit_and_a_refusal_stop_it(lab, model):
    result = lab.write(theme="default", prompt="Hi", max_usd=0.001).run()
    assert result.exit_code == 1 and 'Raise "max_usd"' in result.output and not model.requests
    model.respond = lambda request: Reply(status=404, error_code="model_not_found")
    result = lab.write(theme="default", prompt="Hi", number_of_runs=9, concurrency=1).run()
    assert 'Replace "scripted"' in result.output and len(model.requests) == 1 and is_erased(lab.site)


def test_a_resume_goes_on_in_the_middle_of_a_conversation(lab, model, hold):
    lab.site.set(DESKBELL_LEASE_SECONDS=2)
    model.script(Reply("First."), Reply("Lost.", hold=hold), Reply("Second."))
    lab.write(theme="default", cases=[{"turns": ["One?", "Two?"]}])
    process = lab.site.spawn("deskbell", "experiment")
    wait_for(lambda: len(model.requests) == 2, 60)
    process.kill()
    process.wait()
    assert lab.run("--resume").exit_code == 0
    assert [request.last_user_text for request in model.requests] == ["One?", "Two?", "Two?"]
    assert lab.rows()[0]["answer"] == "Second." and is_erased(lab.site)


def test_a_journal_of_0_1_0_is_resumed(lab, model):
    """`hashed` is the text that 0.1.0 makes its fingerprint of, and `result` is a line in its format."""
    hashed = (
        '[{"number_of_runs": 2, "response_format": "text", "run_depth": 0, "really_run": []}, [{"ai_config": {}, '
        '"base_url": null, "prompt_template": null, "prompt": null, "template_values": {}, "overrides": {}, "name": '
        '"default"}], [{"name": "default", "template_values": {}, "turns": [{"message": "One?", "checks": []}], '
        '"tool_outputs": {}, "visitor": null, "checks": []}], [["m", "URL", {}]], [["default", "", "responses", {}, '
        '{"book": {"name": "book", "description": "", "parameters": {"type": "object", "properties": {}}, "strict": '
        'false, "label": "Booking", "label_description": "", "confirm": false, "idempotent": false, "read_only": '
        'false, "timeout": 30, "enabled": true, "requires_identity": false, "is_built_in": false}}]]]'
    ).replace("URL", model.url)
    result = (
        '{"result": {"id": "run-1", "variant": "default", "case": "default", "run": 1, "exchanges": [{"prompt": '
        '"One?", "text": "Paid.", "calls": [], "latency_ms": 9, "input_tokens": 1, "output_tokens": 1, "cost_usd": '
        '0.1, "is_cut_off": false, "error": ""}], "verdicts": [], "error": ""}}'
    )
    heading = json.dumps({"fingerprint": hashlib.sha256(hashed.encode()).hexdigest()})
    lab.site.write("output/trial/001/journal.jsonl", f"{heading}\n{result}\n")
    chatbot = {"model": "m", "extend_tools": [{"type": "function", "name": "Booking", "function": {"name": "book"}}]}
    lab.site.write("themes/default/conf.json", json.dumps({"chatbot": chatbot}))
    model.script(Reply("New."))
    assert lab.write(theme="default", cases=[{"turns": ["One?"]}], number_of_runs=2).run("--resume").exit_code == 0
    assert [row["answer"] for row in lab.rows()] == ["Paid.", "New."] and len(model.requests) == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"theme": "defualt"}, 'Did you mean "default"?'),
        ({"checks": [{"tool_not_called": "boook"}]}, 'Did you mean "book"?'),
        ({"overrides": {"instruction": "Hi"}}, 'Did you mean "instructions"?'),
        ({"overrides": {"params": 1}, "ai_config": {"top_p": 1}}, "overrides.params"),
        ({"ai_config": {"stream": False}}, "would override what deskbell sends"),
    ],
)
def test_names_are_checked_against_the_theme(lab, model, fields, message):
    assert message in lab.write(**{"theme": "default", "prompt": "Hi"} | fields).run().output
    assert not model.requests


def test_a_prompt_that_would_never_be_sent_is_refused(lab, model):
    result = lab.write(theme="default", cases=[{"turns": ["Hi"]}], variants=[{}, {"prompt": "Be brief."}]).run()
    assert result.exit_code == 1 and '"instructions"' in result.output and not model.requests


def test_the_instructions_that_are_compared_are_shown(lab, site):
    site.amend(instructions="Be kind.")
    lab.write(theme="default", cases=[{"turns": ["Hi"]}], variants=[{}, {"overrides": {"instructions": "Be <brief>."}}])
    assert "Be kind.\n--- variant variant-2, instructions\nBe <brief>." in lab.run("--dry-run").output
    lab.run()
    site.amend(instructions="Be frank.")
    lab.run()
    report = max(lab.directory.rglob("report.html")).read_text("utf-8")
    assert all(text in report for text in ("Be frank.", "Be &lt;brief&gt;.", "They were different", "Be kind."))
