"""Finds the site's model server, or starts it."""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

from deskbell.errors import DeskbellError
from deskbell.local_model.state import CAUSE_MARK, POLL_SECONDS, Address, exclusive, live_address


class LocalModel:
    def __init__(self, var_dir: Path, choice: str | None) -> None:
        self._choice = choice or ""
        # Named after the choice, so that nobody is answered by a model other than the one asked for.
        digest = hashlib.sha256(os.fsencode(self._choice)).hexdigest()[:8]
        self._state = var_dir / f"local-model-{digest}.json"
        self._log = self._state.with_suffix(".log")
        self._child: subprocess.Popen[bytes] | None = None

    def address(self) -> Address:
        """Where the server listens. If no process of this site runs one, start it and wait until ready."""
        if address := live_address(self._state):
            return address
        self._state.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(self._state.with_suffix(".lock")):
            return live_address(self._state) or self._start()

    def close(self) -> None:
        """Stop the server if this object started it."""
        child, self._child = self._child, None
        if child:
            child.kill()  # it has nothing to save
            child.wait()

    def _start(self) -> Address:
        self.close()
        # -P keeps files in the working directory from shadowing modules.
        command = [sys.executable, "-P", "-m", "deskbell.local_model.server"]
        with self._log.open("wb") as log:
            self._child = child = subprocess.Popen(
                [*command, str(os.getpid()), str(self._state), self._choice],
                # llama.cpp's threads spin while they wait for each other, which is ruinous on cores that are shared.
                env={"GOMP_SPINCOUNT": "3000", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=2,  # download progress is for the operator, and our stdout may carry an answer
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, whose end is the child's too
            )
        while child.poll() is None:
            if address := live_address(self._state):
                return address
            time.sleep(POLL_SECONDS)
        raise DeskbellError(f"The local model did not start. {self._cause(child.returncode)} See {self._log}.")

    def _cause(self, exit_code: int) -> str:
        if exit_code < 0:
            return f"Signal {-exit_code} ended it. It may have run out of memory: try a smaller model."
        lines = self._log.read_text(encoding="utf-8", errors="replace").strip().split("\n")
        return next((line.removeprefix(CAUSE_MARK) for line in lines if line.startswith(CAUSE_MARK)), lines[-1])
