"""The child process: prepares the model and serves it with llama.cpp until its parent is gone."""

import os
import secrets
import sys
import threading
import time
from pathlib import Path
from typing import Any

from deskbell.errors import DeskbellError
from deskbell.local_model.download import prepare
from deskbell.local_model.prompt import CONTEXT_TOKENS, chat_template
from deskbell.local_model.state import CAUSE_MARK, POLL_SECONDS, Address, published

LOG_ERRORS_ONLY = 1


def main(parent: int, state: Path, choice: str) -> None:
    watcher = threading.Thread(target=_exit_with, args=(parent,), daemon=True)
    watcher.start()
    # Prepared here, so that converting cannot stall the parent's event loop.
    model = prepare(choice, lambda line: print(line, flush=True))
    api_key = secrets.token_urlsafe(32)
    server = _serve(model, api_key)
    with published(state, Address(f"{server.listening_address}/v1", api_key, model.stem)):
        watcher.join()


def _exit_with(parent: int) -> None:
    # Unlike a pipe that closes, this also works when the parent has forked.
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(0)


def _serve(model: Path, api_key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(model)
    params.chat_template = chat_template(model)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [api_key]
    params.endpoint_slots = False  # it would show other visitors' prompts
    params.ui = False
    params.n_ctx = CONTEXT_TOKENS
    params.cache_ram_mib = 1024
    params.verbosity = LOG_ERRORS_ONLY
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise DeskbellError(
            f"llama.cpp could not load {model}. If the file is damaged, delete it and fetch it again; "
            "otherwise set DESKBELL_LOCAL_MODEL to another model."
        ) from error


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except DeskbellError as error:
        os.write(2, os.fsencode(f"\n{CAUSE_MARK}{' '.join(str(error).split())}\n"))
        sys.exit(1)
