"""Retries, refusals, the spending limit and resuming."""

import json
import signal
import subprocess
from contextlib import ExitStack

import pytest

from deskbell.experiments.models import Models
from deskbell.experiments.plan import load_plan
from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import server_fault
from tests.doubles.model import Reply
from tests.support.waiting import wait_for


def test_a_failed_request_is_recorded_and_tried_again(lab, model):
    model.script(Reply(status=503), Reply("Fine."))
    assert lab.write(prompt="Hi").run().exit_code == 0
    assert json.loads((lab.folder() / "run-1.failed-1.response.json").read_text())["status"] == 503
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


@pytest.mark.parametrize("config", [{}, {"max_tokens": -1}])
def test_long_answers_without_an_output_limit_stay_within_the_spending_limit(lab, model, config):
    answer = {"choices": [{"delta": {"content": "Long."}, "finish_reason": "stop"}]}
    answer["usage"] = {"prompt_tokens": 1, "completion_tokens": 100_000}  # a dollar
    model.respond = lambda request: Reply.raw(f"data: {json.dumps(answer)}\n\n".encode())
    fields = {"number_of_runs": 8, "concurrency": 8, "prices": {"input": 0, "output": 10}, "max_usd": 3.5}
    result = lab.write(prompt="Hi", ai_config={"stream": True} | config, **fields).run()
    assert "Spent $3.00" in result.output and 'Raise "max_usd"' in result.output
    assert set(model.requests[0].body) == {"model", "messages", "stream", *config}


def test_an_answer_that_could_pass_the_limit_alone_is_not_asked_for(lab, model):
    result = lab.write(prompt="Hi", prices={"input": 0, "output": 100}).run()
    assert result.exit_code == 1 and "max_completion_tokens" in result.output and not model.requests


def test_a_dear_model_with_a_short_context_needs_no_output_limit(lab, model):
    assert lab.write(prompt="Hi", ai_config={"model": "gpt-4"}).run().exit_code == 0


def test_a_small_run_on_an_unpriced_model_needs_no_output_limit(lab, model):
    result = lab.write(prompt="Hi", number_of_runs=5, ai_config={"model": "unheard-of"}).run()
    assert result.exit_code == 0 and "one at a time" in result.output


def test_a_dearer_service_tier_is_not_priced_from_the_list(lab, model):
    assert "No price is known" in lab.write(prompt="Hi", ai_config={"service_tier": "priority"}).run().output


def test_a_refusal_is_recorded_in_the_servers_words_without_the_key(lab, model):
    model.script(Reply(status=400, error_code="unsupported_value"))
    lab.write(prompt="Hi").run()
    recorded = json.loads((lab.folder() / "run-1.failed-1.response.json").read_text())
    assert (recorded["status"], recorded["error"]["code"]) == (400, "unsupported_value")
    assert "ai_config" not in recorded["error"]["message"]
    fault = server_fault(Endpoint(model.url, "sk-secret", "m"), {"seen": ["Bearer sk-secret", 1]}, 401)
    assert fault.body == {"seen": ["Bearer [key]", 1]}


@pytest.mark.parametrize("key", [{"api_key_file": "key.txt"}, {"api_key_env": "OWN_KEY"}])
def test_the_experiments_key_goes_to_its_own_server_alone(lab, model, key):
    lab.site.write("key.txt", "sk-of-its-own")
    lab.site.set(OWN_KEY="sk-of-its-own")
    own, other, settings = f"{model.url}/own", f"{model.url}/other", model.url
    variants = [{}, {"base_url": other}, {"base_url": settings}]
    grading = {"grader": {"ai_config": {"model": "judge"}}, "checks": [{"rubric": "Is kind."}]}
    lab.write(prompt="Hi", base_url=own, variants=variants, **grading, **key)
    with ExitStack() as cleanup:
        models, grader = Models(load_plan(lab.directory / "experiment.json"), lab.directory, cleanup, print).open()
    found = [(it.endpoint.base_url, it.endpoint.api_key) for it in (*models.values(), grader)]
    assert found == [(own, "sk-of-its-own"), (other, None), (settings, model.api_key), (own, "sk-of-its-own")]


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
