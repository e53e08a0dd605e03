"""The scripted Assistants API, driven by the real SDK."""

import threading

import openai
import pytest

from tests.doubles.model import MISSING, Call, Reply

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TOOL = {"type": "function", "function": {"name": "f"}}


@pytest.fixture
def threads(double, sdk):
    double.add_assistant("asst_1", tools=[TOOL], instructions="Be brief.")
    return sdk.beta.threads


@pytest.fixture
def thread(threads):
    return threads.create(messages=[{"role": "user", "content": "Hi"}]).id


def test_tool_round_trip_needs_every_output(double, threads, thread):
    double.script(Reply(calls=[Call("f", {"a": 1}, id="a"), Call("f", MISSING, id="b")]), Reply("All done."))
    run = threads.runs.create_and_poll(thread_id=thread, assistant_id="asst_1")
    outputs = [{"tool_call_id": name, "output": name * 2} for name in "ba"]
    with pytest.raises(openai.BadRequestError, match="Expected tool outputs"):
        threads.runs.submit_tool_outputs(run.id, thread_id=thread, tool_outputs=outputs[:1])
    run = threads.runs.submit_tool_outputs_and_poll(run_id=run.id, thread_id=thread, tool_outputs=outputs)
    assert (run.status, run.usage.total_tokens) == ("completed", sum(double.tokens))
    assert [each.content[0].text.value for each in threads.messages.list(thread)] == ["All done.", "Hi"]
    last = double.requests[-1]
    assert (last.last_user_text, last.tool_names, last.tool_outputs) == ("Hi", ["f"], ["aa", "bb"])


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"incomplete": True}, "incomplete"),
        ({"refusal": True}, "completed"),
        *(({"fault": fault}, "failed") for fault in ("failed", "cut", "silent_end", "error_event")),
        *(({"fault": fault}, fault) for fault in ("expired", "cancelled")),
    ],
)
def test_end_states(double, threads, thread, options, status):
    double.script(Reply("Some text", **options))
    run = threads.runs.create_and_poll(thread_id=thread, assistant_id="asst_1")
    assert run.status == status
    (message,) = threads.messages.list(thread, run_id=run.id)
    assert message.status == ("completed" if status == "completed" else "incomplete")


def test_active_run_locks_the_thread_until_it_is_cancelled(double, threads, thread):
    double.script(Reply("One two", hold=threading.Event(), hold_after=1))
    run = threads.runs.create(thread, assistant_id="asst_1")
    with pytest.raises(openai.BadRequestError, match="active run"):
        threads.messages.create(thread, role="user", content="More")
    with pytest.raises(openai.BadRequestError, match="active run"):
        threads.runs.create(thread, assistant_id="asst_1")
    assert threads.runs.cancel(run.id, thread_id=thread).status == "cancelling"
    assert threads.runs.poll(run.id, thread_id=thread).status == "cancelled"
    assert (double.requests[0].disconnected, double.tokens[1]) == (True, 1)
    assert threads.messages.create(thread, role="user", content="More").role == "user"


def test_error_starts_no_run_but_a_lost_reply_does(double, threads, thread):
    double.script(Reply(status=503), Reply("Here", fault="lost_reply"))
    for error, runs in (openai.InternalServerError, 0), (openai.APIConnectionError, 1):
        with pytest.raises(error):
            threads.runs.create(thread, assistant_id="asst_1")
        assert len(threads.runs.list(thread).data) == runs


def test_run_takes_at_most_twenty_tools(threads, thread):
    with pytest.raises(openai.BadRequestError, match="20"):
        threads.runs.create(thread, assistant_id="asst_1", tools=[TOOL] * 21)


def test_messages_come_newest_first_in_pages(threads):
    texts = [str(number) for number in range(45)]
    thread = threads.create(messages=[{"role": "user", "content": text} for text in texts])
    pages = threads.messages.list(thread.id)
    assert len(pages.data) == 20
    assert [message.content[0].text.value for message in pages] == texts[::-1]


def test_files_and_threads_stay_until_deleted(double, sdk, threads, thread):
    content = bytes(range(256)) + b"\r\n\n\r"
    file = sdk.files.create(file=("plan.pdf", content), purpose="assistants")
    assert (file.filename, double.files[file.id]["content"]) == ("plan.pdf", content)
    attachments = [{"file_id": file.id, "tools": [{"type": "file_search"}]}]
    threads.messages.create(thread, role="user", content="Read it", attachments=attachments)
    sdk.files.delete(file.id)
    assert list(double.threads) == [thread]
    threads.delete(thread)
    with pytest.raises(openai.NotFoundError):
        threads.delete(thread)
    assert (double.threads, double.files, double.violations) == ({}, {}, [])


def test_created_assistant_can_be_retrieved(sdk):
    created = sdk.beta.assistants.create(model="m", tools=[TOOL])
    assert sdk.beta.assistants.retrieve(created.id).tools[0].function.name == "f"
