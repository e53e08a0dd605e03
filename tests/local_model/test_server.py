"""The real server: its life with a tiny model, and a tool round trip with a trained one."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx2
import psutil
import pytest

from deskbell import DeskbellError
from deskbell.local_model import LocalModel, is_installed, request_params

pytestmark = pytest.mark.skipif(not is_installed(), reason="needs the local extra")

GEVENT_OWNER = """
from gevent import monkey; monkey.patch_all()
import gevent, pathlib, signal, sys, time
from deskbell.local_model import LocalModel
signal.signal(signal.SIGINT, signal.SIG_DFL)
model = LocalModel(pathlib.Path(sys.argv[1]), sys.argv[2])
(url,) = {job.get().base_url for job in [gevent.spawn(model.address) for _ in range(3)]}
print(url, flush=True)
time.sleep(120)
"""


def post(address, route, body):
    url = address.base_url.removesuffix("/v1") + route
    return httpx2.post(url, json=body, headers={"Authorization": f"Bearer {address.api_key}"})


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


@contextmanager
def serving(var, model):
    with closing(LocalModel(var, str(model))) as local:
        yield local.address()


def test_threads_share_one_private_server_until_it_is_closed(tmp_path, tiny_gguf):
    with closing(LocalModel(tmp_path, str(tiny_gguf))) as model, ThreadPoolExecutor(4) as pool:
        (address,) = set(pool.map(lambda _: model.address(), range(4)))
        assert address.base_url.startswith("http://127.0.0.1:")
        assert post(address, "/tokenize", {"content": "ab"}).json() == {"tokens": [258]}
        assert httpx2.post(f"{address.base_url}/responses", json={"input": "Hi"}).status_code == 401
        assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("*.json")] == [0o600]
    with pytest.raises(httpx2.ConnectError):
        post(address, "/tokenize", {})


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_server_is_shared_ends_with_its_owner_and_is_replaced(tmp_path, tiny_gguf, ending):
    command = [sys.executable, "-c", GEVENT_OWNER, tmp_path, tiny_gguf]
    owner = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    with owner, closing(LocalModel(tmp_path, str(tiny_gguf))) as model:
        try:
            url = owner.stdout.readline().strip()
            shared = model.address()
            model.close()
            assert shared.base_url == url
            assert post(shared, "/tokenize", {}).is_success
            (server,) = psutil.Process(owner.pid).children()
        finally:
            os.killpg(owner.pid, ending)
        while not has_ended(server):
            time.sleep(0.02)
        assert [log.read_text() for log in tmp_path.glob("*.log") if "Traceback" in log.read_text()] == []
        assert model.address() != shared
        assert post(model.address(), "/tokenize", {}).is_success


def test_a_damaged_model_is_named(tmp_path, tiny_gguf):
    damaged = tmp_path / "cut.gguf"
    damaged.write_bytes(tiny_gguf.read_bytes()[:9000])
    with pytest.raises(DeskbellError, match=r"could not load .*cut\.gguf"):
        LocalModel(tmp_path, str(damaged)).address()


def test_examples_are_shown_for_the_tools_on_offer(tmp_path, tiny_gguf):
    examples = [{"question": f"Try {n}", "tool": n, "arguments": {"x": "ü"}} for n in ("one", "two", "off")]
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("one", "two")]
    body = {"messages": [{"role": "user", "content": "Hi"}], "tools": tools}
    with serving(tmp_path, tiny_gguf) as address:
        prompt = post(address, "/apply-template", body | request_params(examples)).json()["prompt"]
    for name in ("one", "two"):
        assert f'<tool_call>[{{"name": "{name}", "arguments": {{"x": "ü"}}}}]</tool_call>' in prompt
    assert "Try off" not in prompt


@pytest.mark.parametrize(("template", "start"), [("OWN{{ tools }}", "OWN"), ("OWN", "<|im_start|>")])
def test_a_model_keeps_its_template_if_that_knows_tools(tmp_path, tiny_gguf, template, start):
    foreign = tmp_path / "foreign.gguf"
    template += "{% for message in messages %}{{ message.content }}{% endfor %}"
    edit = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", "--chat-template", template]
    subprocess.run([*edit, tiny_gguf, foreign], check=True, capture_output=True)
    with serving(tmp_path, foreign) as address:
        reply = post(address, "/apply-template", {"messages": [{"role": "user", "content": "Hi"}]})
    assert reply.json()["prompt"].startswith(start)
