"""Bytes to sections, in a child process: a file that crashes or stalls a parser costs only itself."""

import importlib
import pickle
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from deskbell.errors import DeskbellError
from deskbell.knowledge.documents import Section

Format = Literal["markdown", "text", "html", "pdf", "docx"]

MAX_MB = 50
MAX_SECONDS = 60.0  # of processor time, since indexing has a low priority and may wait long for its turn
MAX_MEMORY = 2 << 30
INSTALL_EXTRA = 'the `knowledge` extra. In a clone: pip install ".[knowledge]"'


class Unreadable(DeskbellError):
    def __init__(self, problem: str, is_temporary: bool = False) -> None:
        super().__init__(problem)
        self.is_temporary = is_temporary


class TooSlow(Unreadable):
    """Unlike a crash, it would happen again with the same bytes."""


@dataclass(frozen=True)
class Content:
    title: str
    url: str | None
    is_noindex: bool
    sections: tuple[Section, ...]


class Extractor:
    """Its process starts with the first file, and again after one that killed it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def extract(self, kind: Format, data: bytes) -> Content:
        if not self._process:
            command = [sys.executable, "-P", "-c", f"import {__name__} as extract; extract.serve()"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump((kind, data, MAX_SECONDS), process.stdin)
            process.stdin.flush()
            answer: Content | Unreadable = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            if process.returncode == -signal.SIGPROF:
                raise TooSlow(f"Reading it took over {MAX_SECONDS:g} seconds. Split it.", is_temporary=True) from None
            raise Unreadable("Reading it crashed. Save it again, or split it.", is_temporary=True) from None
        if isinstance(answer, Unreadable):
            raise answer
        return answer

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def serve() -> None:
    """The child. It ends when its parent's pipe closes."""
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGPROF):
        signal.signal(number, signal.SIG_DFL)  # the kernel ends even a process that is stuck in C
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be in force
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            kind, data, seconds = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            answer = _answer(kind, data)
            signal.setitimer(signal.ITIMER_PROF, 0)
            pickle.dump(answer, answers)
            answers.flush()


def _answer(kind: Format, data: bytes) -> Content | Unreadable:
    try:
        outline = importlib.import_module(f"deskbell.knowledge.formats.{kind}").read(data)
        return Content(" ".join(outline.title.split())[:200], outline.url, outline.is_noindex, outline.finish())
    except ImportError:
        return Unreadable(f"Reading {kind.upper()} needs {INSTALL_EXTRA}", is_temporary=True)
    except DeskbellError as error:
        return Unreadable(str(error))
    except (MemoryError, RecursionError):
        return Unreadable("It is too large or too deeply nested to read. Split or simplify it.")
    except Exception as error:  # each library has its own for a broken file
        return Unreadable(f"It is broken, or not {kind.upper()} ({type(error).__name__}). Save it again.")
