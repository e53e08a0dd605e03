"""Retries, refusals, the spending limit and resuming."""

import json
import signal
import subprocess

import pytest

from tests.doubles.model import Reply
from tests.support.waiting import wait_for


def test_a_failed_request_is_recorded_and_tried_again(lab, model):
    model.script(Reply(status=503), Reply("Fine."))
    assert lab.write(prompt="Hi").run().exit_code == 0
    assert json.loads((lab.folder() / "run-1.failed-1.response.json").read_text())["error"]["status"] == 503
    assert lab.rows()[0]["answer"] == "Fine."


def test_a_resume_repeats_only_the_request_that_failed(lab, model):
    model.script(Reply('{"a": 1}'), Reply(status=500), Reply('{"a": 2}'))
    lab.write(prompt="a=${a}", response_format="json", run_depth=1, max_retries=0)
    assert lab.run().exit_code == 1
    assert lab.run("--resume").exit_code == 0
    assert [request.last_user_text for request in model.requests] == ["a=", "a=1", "a=1"]
    assert "nothing to resume" in lab.write(prompt="Another").run("--resume").output


def test_a_refused_model_stops_everything_and_says_what_to_change(lab, model):
    model.respond = lambda request: Reply(status=404, error_code="model_not_found")
    result = lab.write(prompt="Hi", number_of_runs=50, concurrency=2, ai_config={"model": "old"}).run()
    assert result.exit_code == 1 and len(model.requests) <= 2
    assert result.output.count('Replace "old": set "model" in "ai_config".') == 1
    assert "reaches its end" in (lab.folder() / "junit.xml").read_text()


def test_one_refused_case_does_not_stop_the_others(lab, model):
    model.script(Reply("Fine."), Reply(status=400, error_code="context_length_exceeded"))
    assert lab.write(prompt="Hi", number_of_runs=3, concurrency=1).run().exit_code == 1
    assert [row["status"] for row in lab.rows()] == ["passed", "error", "passed"]


def test_the_spending_limit_holds_across_workers_and_resumes(lab, model):
    model.respond = lambda request: Reply(["word "] * 10)  # ten cents
    fields = {"prompt": "Hi", "number_of_runs": 8, "concurrency": 8, "ai_config": {"max_tokens": 10}}
    fields["prices"] = {"input": 0, "output": 10_000}
    result = lab.write(**fields, max_usd=0.35).run()
    assert result.exit_code == 1 and 'Raise "max_usd"' in result.output and len(model.requests) == 3
    assert lab.run("--resume").exit_code == 1 and len(model.requests) == 3
    assert lab.write(**fields, max_usd=1).run("--resume").exit_code == 0 and len(model.requests) == 8


def test_there_is_a_limit_by_default(lab, model):
    result = lab.write(prompt="Hi", ai_config={"model": "unheard-of", "max_tokens": 200_000}).run()
    assert "limit of $5" in result.output and "No price is known" in result.output and not model.requests


def test_a_dry_run_shows_prompts_and_sends_nothing(lab, model):
    variants = [{}, {"prompt": "Bye ${who}"}]
    lab.write(prompt="Hi ${who}", template_values={"who": "you"}, number_of_runs=3, variants=variants)
    output = lab.run("--dry-run").output
    assert "Hi you" in output and "Bye you" in output and "6 requests" in output
    assert not model.requests and not (lab.directory / "output").exists()


@pytest.mark.parametrize(("stop", "lost"), [(signal.SIGINT, 0), (signal.SIGKILL, 2)])
def test_a_resume_pays_for_no_answer_twice(lab, model, hold, stop, lost):
    model.script(*[Reply("Early.")] * 3, *[Reply("Late.", hold=hold)] * 2)
    lab.write(prompt="Hi", number_of_runs=8, concurrency=2)
    process = lab.site.spawn("deskbell", "experiment", stderr=subprocess.PIPE, text=True)
    wait_for(lambda: len(model.requests) == 5, 60)
    assert "still being written" in lab.run("--resume").output
    process.send_signal(stop)
    assert lost or any("Waiting for the answers" in line for line in process.stderr)
    hold.set()
    process.communicate()
    assert len(model.requests) == 5
    with (lab.folder() / "journal.jsonl").open("a") as journal:
        journal.write('{"torn')
    assert lab.run("--resume").exit_code == 0
    assert len(model.requests) == 8 + lost and len(lab.rows()) == 8
