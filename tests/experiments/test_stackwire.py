"""Stackwire's files and promises."""

import itertools
import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskbell.experiments.text import fill, json_in
from tests.doubles.model import Reply

STORY = "Write me a story about Commander in Starfleet."
CONFIG = {"model": "gpt-3.5-turbo", "temperature": 1.2, "top_p": 1, "max_tokens": 500}
KIRK = '{"mainCharacterName": "Captain Kirk"}'


def prompts(model):
    return [request.last_user_text for request in model.requests]


@pytest.fixture
def key_file(lab, model):
    lab.site.set(OPENAI_API_KEY="sk-loses-to-the-file")
    lab.site.write("api_key.txt", f"\ufeff{model.api_key} \r\n")


def test_its_own_examples_run_unchanged(lab, model, shared, key_file):
    shutil.copytree(shared / "data/stackwire", lab.directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    lab.directory.chmod(0o700)
    model.respond = lambda request: Reply(KIRK)
    assert lab.run().exit_code == 0
    assert lab.run("experiment-chain.json").exit_code == 0

    sent = CONFIG | {"messages": [{"role": "user", "content": f"{STORY} One Sentence Only."}]}
    first, second = sorted((lab.directory / "output/exp1").iterdir())
    assert model.requests[0].body == sent == json.loads((first / "run-1.request.json").read_text())
    assert json.loads((first / "run-1.response.json").read_text())["id"] == f"chatcmpl-{model.requests[0].id}"
    assert (first / "run-1.txt").read_text() == f"exp1\n{STORY} One Sentence Only.\n{KIRK}\n"
    assert [re.search(r"character is (.*?)\.", text)[1] for text in prompts(model)[1:]] == ["", *["Captain Kirk"] * 2]
    assert sorted(path.name for path in second.glob("*.txt")) == [f"run-1.step-{n}.txt" for n in (1, 2, 3)]
    assert not (lab.directory / "var").exists()


def test_the_examples_of_its_manual_send_the_prompts_shown_there(lab, model, shared, key_file):
    manual = next((shared / "seeds").glob("001_*")).read_text()
    repeat, chain = re.findall(r'^\{\n +"experiment_name".*?^\}', manual, re.DOTALL | re.MULTILINE)
    shown = re.findall(r"^Write me a story.*(?:\nThe response.*)?", manual, re.MULTILINE)
    files = {"experiment.json": repeat, "chain.json": chain, "prompt.txt": shown[0], "prompt-json.txt": shown[2]}
    for name, text in files.items():
        lab.site.write(name, text)
    model.respond = lambda request: Reply(KIRK)
    assert lab.run().exit_code == lab.run("chain.json").exit_code == 0
    assert prompts(model) == [shown[1], shown[1], shown[3], shown[4], shown[4]]


def test_five_runs_make_five_requests_and_record_five_answers(lab, model):
    numbers = itertools.count()
    model.respond = lambda request: Reply(f"Answer {next(numbers)}")
    assert lab.write(prompt="Hi", number_of_runs=5).run().exit_code == 0
    assert len(model.requests) == 5
    recorded = sorted(path.read_text().splitlines()[2] for path in lab.folder().glob("*.txt"))
    assert recorded == sorted(row["answer"] for row in lab.rows()) == [f"Answer {n}" for n in range(5)]


def test_values_accumulate_within_a_run_and_reset_between_runs(lab, model):
    model.script(Reply('Here:\n```json\n{"a": [1, "é"]}\n```'), Reply('{"b": null}'), Reply("{}"), Reply("[1]"))
    lab.write(prompt="${a}|${b}|$a ${1 + 1}", response_format="json", run_depth=2, number_of_runs=2, concurrency=1)
    result = lab.run()
    assert prompts(model) == [f"{start}|$a ${{1 + 1}}" for start in ("|", '[1, "é"]|', '[1, "é"]|null', "|")]
    assert all(len(request.body["messages"]) == 1 for request in model.requests)
    assert [row["status"] for row in lab.rows()] == ["passed", "error"]
    assert result.exit_code == 1 and 'no JSON object: "[1]"' in result.output


def test_paths_start_at_the_file_and_the_key_is_in_no_output(lab, model):
    fields = {"experiment_name": "x", "prompt_template": "p.txt", "api_key_file": "k", "checks": [{"regex": "^no"}]}
    for name, text in {"e.json": json.dumps(fields), "p.txt": "Hi", "k": model.api_key}.items():
        lab.site.write(f"deep/{name}", text)
    model.script(Reply(f"Your key is {model.api_key}."))
    result = lab.run("deep/e.json")
    outputs = [path.read_text() for path in (lab.directory / "deep/output/x/001").iterdir()]
    assert result.exit_code == 3 and any("Your key is [key]." in text for text in outputs)
    assert not any(model.api_key in text for text in [result.output, *outputs])


@pytest.mark.parametrize("stream", [False, True])
def test_a_system_message_and_streaming_pass_through(lab, model, stream):
    system = {"role": "system", "content": "Be brief."}
    model.script(Reply("One two three."))
    assert lab.write(prompt="Hi", ai_config={"stream": stream, "messages": [system]}).run().exit_code == 0
    assert model.requests[0].body["messages"] == [system, {"role": "user", "content": "Hi"}]
    assert lab.rows()[0]["answer"] == "One two three."


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text(alphabet='${}a\\1`"\n '))
def test_any_value_survives_filling_and_a_fence(text):
    assert fill("<${a}>", {"a": text}) == f"<{text}>"
    assert json_in(f"```json\n{json.dumps({'a': text})}\n```") == {"a": text}
