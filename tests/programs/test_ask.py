import importlib
import io
import json
import secrets
import sys

import pytest

from deskbell import DeskbellError, Parser, Restart, RunFailed, StillWaiting, ask
from deskbell.consumer.consumer import BATCH_RUNS_AT_ONCE
from tests.doubles.model import Call, Reply
from tests.support.site import tool
from tests.support.waiting import wait_for

PARSERS = """
    import json, os
    from pathlib import Path
    from deskbell import Parser

    HEARD = Path(__file__).with_name("heard")

    class Hooks(Parser):
        def __init__(self, fails="", output=None):
            self.fails, self.output = fails, output

        def parse_response(self, response):
            assert self.fails != "parse", "Parsing broke"
            return {"said": response}

        def execute_functions(self, name, arguments, tool_call):
            assert self.fails != "execute"
            return self.output

        def status_update(self, status, run_id, thread_id, **details):
            is_first = not HEARD.exists() or f'["{status}"' not in HEARD.read_text()
            with HEARD.open("a") as heard:
                print(json.dumps([status, os.getpid(), details]), file=heard)
            assert not (self.fails == status and is_first), "Status broke"
"""


@pytest.fixture(autouse=True)
def here(site, monkeypatch):
    monkeypatch.setenv("DESKBELL_SITE", str(site.directory))


@pytest.fixture
def hooks(site, monkeypatch):
    name = f"parsers_{secrets.token_hex(4)}"
    site.write(f"{name}.py", PARSERS)
    monkeypatch.syspath_prepend(site.directory)
    site.start_consumer()
    return importlib.import_module(name).Hooks


def heard(site):
    return [json.loads(line) for line in (site.directory / "heard").read_text().splitlines()]


def statuses(site):
    return [status for status, _, _ in heard(site)]


def test_a_parser_that_the_consumer_cannot_import_costs_nothing(site, hooks, model):
    (site.directory / f"{hooks.__module__}.py").unlink()
    with pytest.raises(RunFailed, match="PYTHONPATH"):
        ask("Hi", hooks()).wait(30)
    assert model.requests == []


@pytest.mark.both_databases
def test_the_hooks_hear_of_a_run_from_start_to_end(site, hooks, model):
    notes = site.write("notes.csv", "\ufeffa;b\r\nGrüße;2")
    assert ask("Hi", hooks(), notes).wait(30) == {"said": "Hello."}
    (_, caller, _), (_, host, _), (_, _, details) = heard(site)
    assert statuses(site) == ["new", "waiting", "completed"]
    assert caller != host
    assert details == {
        "message": "Hi",
        "file_path": str(notes),
        "file_name": "notes.csv",
        "response": {"said": "Hello."},
    }
    assert model.requests[0].last_user_text.endswith("notes.csv:\na;b\r\nGrüße;2")


@pytest.mark.parametrize(
    ("output", "expected"),
    [("Own", "Own"), ({"tool_call_id": "x", "output": "Own"}, "Own"), ({"n": 1}, '{"n": 1}')]
    + [(nothing, "Booked.") for nothing in (None, [], "")],
)
def test_a_parser_serves_a_call_or_lets_it_fall_through(desk, hooks, model, output, expected):
    model.script(Reply(calls=[Call("work"), Call("work", {"seats": "two"}), Call("book")]))
    ask("Hi", hooks(output=output)).wait(30)
    served, invalid, unconfirmed = model.requests[1].tool_outputs
    assert served == expected
    assert "integer" in invalid
    assert "nobody is there" in unconfirmed


def test_a_tool_that_nothing_serves_gets_an_output(hooks, model):
    parser = hooks()
    parser.tools = [tool("unserved")]
    model.script(Reply(calls=[Call("unserved")]))
    ask("Hi", parser).wait(30)
    assert "failed" in model.requests[1].tool_outputs[0]


@pytest.mark.parametrize("status", ["new", "waiting", "completed"])
def test_a_failing_status_hook_is_recorded_and_harms_nothing(site, desk, hooks, model, status):
    model.script(Reply(calls=[Call("work")]))
    run = ask("Hi", hooks(fails=status))
    assert run.wait(30) == {"said": "Hello."}
    assert "Status broke" in run.hook_error
    wait_for(lambda: statuses(site) == ["new", "waiting", "completed"] + ["completed"] * (status == "completed"))
    assert len(desk.ledger) == 1


def test_a_failing_parse_ends_in_error(site, desk, hooks, model):
    model.script(Reply(calls=[Call("work")]))
    with pytest.raises(RunFailed, match="Parsing broke"):
        ask("Hi", hooks(fails="parse")).wait(30)
    assert (statuses(site)[-1], len(desk.ledger), len(model.requests)) == ("error", 1, 2)


def test_exhausted_retries_end_in_error_with_the_providers_reason(site, hooks, model):
    model.respond = lambda request: Reply(status=503)
    with pytest.raises(RunFailed, match="503"):
        ask("Hi", hooks(), max_retries=2).wait(30)
    status, _, details = heard(site)[-1]
    assert (status, len(model.requests)) == ("error", 3)
    assert "503" in details["response"]


def test_cancelling_ends_in_error(site, hooks, model, hold):
    model.script(Reply("Never", hold=hold))
    run = ask("Hi", hooks())
    with pytest.raises(StillWaiting, match="No answer within"):
        run.wait(0.1)
    run.cancel()
    with pytest.raises(RunFailed, match="cancelled"):
        run.wait(30)
    assert statuses(site) == ["new", "waiting", "error"]


def test_an_edited_parser_is_loaded_anew(site, hooks):
    ask("Hi", hooks()).wait(30)
    site.write(f"{hooks.__module__}.py", PARSERS.replace('"said"', '"edited"'))
    assert ask("Hi", hooks()).wait(30) == {"edited": "Hello."}


def test_a_parser_that_cannot_travel_is_refused(site, hooks):
    class Local(Parser):
        pass

    for parser, cause in [(Local(), "top level"), (hooks, "instance"), (hooks(output=sys), "attribute output")]:
        with pytest.raises(DeskbellError, match=cause):
            ask("Hi", parser)
    assert not (site.directory / "heard").exists()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"PK\x03\x04\0\0", "not UTF-8 text"),
        ("Grüße".encode("cp1252"), "not UTF-8 text"),
        (b"", "empty"),
        ("missing.pdf", "Cannot read"),
        (io.BytesIO(b"%PDF-" + bytes(20 << 20)), "larger than 20 MB"),
    ],
    ids=range(5),
)
def test_an_unusable_file_is_refused(file, cause):
    with pytest.raises(DeskbellError, match=cause):
        ask("Hi", file=file)


def test_a_stream_says_when_the_answer_starts_again(site, model, hold):
    model.script(Reply("First try", hold=hold, hold_after=1, fault="cut"), Reply("Second"))
    site.start_consumer()
    pieces = ask("Hi").stream(30)
    assert next(pieces) == "First"
    hold.set()
    assert [piece.text for piece in pieces if isinstance(piece, Restart)] == ["Second"]


def test_with_no_consumer_wait_names_the_command(site):
    run = ask("Hi", queue_name="batch")
    with pytest.raises(RunFailed, match="consumer --queue batch"):
        run.wait(0.2)
    site.start_consumer("batch")
    assert run.wait(30) == "Hello."


def test_a_stuck_batch_queue_delays_no_visitor(site, model, hold):
    model.respond = lambda request: Reply("Done.", hold=hold if request.last_user_text == "Batch" else None)
    site.theme().start(consumer=False).start_consumer("default", "batch")
    runs = [ask("Batch", queue_name="batch") for _ in range(BATCH_RUNS_AT_ONCE + 5)]
    wait_for(lambda: len(model.requests) == BATCH_RUNS_AT_ONCE)
    assert site.visitor().ask("Hi")["text"] == "Done."
    hold.set()
    assert {run.wait(30) for run in runs} == {"Done."}


def test_which_bot_answers(site, model):
    def bot(**options):
        run = ask("Hi", **options)
        run.wait(30)
        body = model.requests[-1].body
        return body.get("assistant_id") or body["model"], run.thread_id

    model.add_assistant("asst_given"), model.add_assistant("asst_set")
    site.start_consumer()
    assert bot()[0] == "gpt-6-luna"
    site.theme("a", model="a").theme("b", model="b")
    with pytest.raises(DeskbellError, match="which theme"):
        bot()
    site.theme(model="default")
    assert bot()[0] == "default"
    site.set(GPT_ASSISTANT_ID="asst_set")
    assert [bot()[0], bot(theme="a")[0]] == ["asst_set", "a"]
    name, thread_id = bot(theme="a", assistant_id="asst_given")
    assert name == bot(thread_id=thread_id)[0] == "asst_given"
    assert len(model.requests[-1].body["additional_messages"]) == 3


def test_another_key_for_one_call(site, model):
    site.set(OPENAI_API_KEY="sk-wrong", BATCH_KEY=model.api_key)
    site.start_consumer()
    assert ask("Hi", api_key_env="BATCH_KEY").wait(30) == "Hello."


def test_a_follow_up_still_has_a_large_file(site, model):
    site.start_consumer()
    file = io.BytesIO()
    file.write(b"word " * 40_000)
    (first := ask("Read this", file=file)).wait(30)
    ask("And?", thread_id=first.thread_id).wait(30)
    assert model.requests[1].input_tokens > model.requests[0].input_tokens > 40_000


def test_an_async_hook_hears_every_status(site, hooks):
    site.write(f"{hooks.__module__}.py", PARSERS.replace("def status_update", "async def status_update"))
    ask("Hi", importlib.reload(sys.modules[hooks.__module__]).Hooks()).wait(30)
    assert statuses(site) == ["new", "waiting", "completed"]


def test_a_parser_whose_host_died_is_called_again(site, hooks):
    once = "HEARD.with_name('died').exists() or (HEARD.with_name('died').touch(), os._exit(1))"
    site.write(f"{hooks.__module__}.py", PARSERS.replace('assert self.fails != "parse", "Parsing broke"', once))
    assert ask("Hi", hooks()).wait(30) == {"said": "Hello."}


def test_a_relative_pythonpath_is_read_from_where_the_consumer_starts(site, tmp_path, monkeypatch):
    name = f"parsers_{secrets.token_hex(4)}"
    site.write(f"../{name}.py", PARSERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".", prepend=":")
    site.start_consumer()
    assert ask("Hi", importlib.import_module(name).Hooks()).wait(30) == {"said": "Hello."}
