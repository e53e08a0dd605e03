"""The servers that deskbell is set against, each in an environment of its own."""

import hashlib
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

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
    command = [installed(module) / "bin" / arguments[0], *arguments[1:]]
    settings = QUIET | {"PYTHONPATH": f"{HERE}{os.pathsep}{HERE.parent}", "BENCHMARK_VARIANT": variant}
    with (
        tempfile.TemporaryDirectory(prefix="deskbell-bench-") as directory,
        serving(command, port, Path(directory), model, settings) as server,
    ):
        server.chat, server.variant = chat, variant
        yield server


def installed(module):
    pins = HERE / f"{module}.txt"
    digest = hashlib.sha256(pins.read_bytes() + sys.version.encode()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "deskbell" / "benchmarks" / f"{module}-{digest}"
    if not (done := folder / "installed").exists():
        print(f"Installing {module} in {folder}", flush=True)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        # Linked files would be shared between the servers in memory, and lower each one's PSS.
        install = ["pip", "sync", "--link-mode=copy", "--python", folder / "bin/python", pins]
        subprocess.run([*uv, *install], check=True)
        done.touch()
    return folder
