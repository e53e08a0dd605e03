"""The processes that a benchmark measures, started as an operator starts them."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Limits stay on, so that their cost is measured, but out of reach.
LIMITS = {"messages_per_minute": 1_000_000, "daily_tokens": 10**12, "daily_usd": 1_000_000}
THEME = {"instructions": "Answer the visitors of a cultural centre.", "model": "scripted", "limits": LIMITS}
SETTINGS = ("DESKBELL_", "OPENAI_", "GPT_ASSISTANT_ID", "QUEUE_NAME", "MAX_RETRIES")


@dataclass
class Server:
    url: str
    pid: int


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def paced_model(*options):
    command = [sys.executable, "-m", "tests.doubles.model", *options]
    with running(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        if not (url := process.stdout.readline().strip()):
            raise RuntimeError("The scripted model did not start.")
        yield Server(url, process.pid)


@contextmanager
def deskbell(model, **theme):
    """`deskbell serve` on a new site whose one theme talks to `model`."""
    with tempfile.TemporaryDirectory(prefix="deskbell-bench-") as directory:
        conf, log, port = Path(directory, "themes/default/conf.json"), Path(directory, "log"), free_port()
        conf.parent.mkdir(parents=True)
        conf.write_text(json.dumps({"chatbot": THEME | theme}))
        environment = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
        environment |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "sk-scripted"}
        command = [Path(sys.executable).with_name("deskbell"), "--site", directory, "serve", f"--port={port}"]
        with log.open("w") as out, running(command, env=environment, stdout=out, stderr=out) as process:
            deadline = time.monotonic() + 60
            while not is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"deskbell serve did not become healthy:\n{log.read_text()}")
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}", process.pid)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_healthy(port):
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False
