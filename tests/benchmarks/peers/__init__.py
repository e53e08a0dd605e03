"""The servers that deskbell is set against, each in an environment of its own."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ..environments import installed
from ..servers import free_port, serving
from .chats import ChainlitChat, ChatKitChat, ProxyChat

HERE = Path(__file__).parent
# The proxy keeps no state, so it gets a worker a core. The others keep theirs in memory, so they are one process.
PEERS = {
    "Flask": ("flask_proxy", ProxyChat, "gunicorn flask_proxy:app -k gevent -w {cores} -b 127.0.0.1:{port}"),
    "ChatKit": ("chatkit_server", ChatKitChat, "uvicorn chatkit_server:app --no-access-log --port {port}"),
    "Chainlit": ("chainlit_app", ChainlitChat, "chainlit run {app} --headless --host 127.0.0.1 --port {port}"),
}
# Chainlit has no telemetry of its own any more, but installs these libraries.
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true", "TRACELOOP_TELEMETRY": "false"}


@contextmanager
def peer(name, model, variant):
    module, chat, line = PEERS[name]
    port, cores = free_port(), os.cpu_count()
    arguments = [word.format(port=port, cores=cores, app=HERE / f"{module}.py") for word in line.split()]
    command = [installed(HERE / f"{module}.txt") / "bin" / arguments[0], *arguments[1:]]
    settings = QUIET | {"PYTHONPATH": f"{HERE}{os.pathsep}{HERE.parent}", "BENCHMARK_VARIANT": variant}
    with (
        tempfile.TemporaryDirectory(prefix="deskbell-bench-") as directory,
        serving(command, port, Path(directory), model, settings) as server,
    ):
        server.chat, server.variant = chat, variant
        yield server
