"""An experiment's output folder: three files for each request, and a journal to resume from."""

import fcntl
import json
import threading
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from deskbell.errors import DeskbellError
from deskbell.records import Json

JOURNAL = "journal.jsonl"
SHORTEST_KEY = 8  # anything shorter is a stand-in such as "none", and may well be a word of the answer
Status = Literal["passed", "failed", "error"]


class StepKey(NamedTuple):
    """Identifies one request or turn within a trial."""

    trial: str
    name: str  # such as "step-2"; empty if the trial has only one


@dataclass(frozen=True)
class Exchange:
    """A request and its answer. For a theme, it is a visitor's message and all that the bot did in response."""

    prompt: str
    text: str = ""
    calls: list[Json] = field(default_factory=list)
    latency_ms: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0
    is_cut_off: bool = False
    error: str = ""
    grounding: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    check: str
    expected: str
    failure: str


@dataclass(frozen=True)
class TrialResult:
    id: str
    variant: str
    case: str
    run: int
    exchanges: list[Exchange]
    verdicts: list[Verdict]
    error: str

    @property
    def status(self) -> Status:
        return "error" if self.error else "failed" if self.problems else "passed"

    @property
    def problems(self) -> list[str]:
        failures = [f"{verdict.check}: {verdict.failure}" for verdict in self.verdicts if verdict.failure]
        return [self.error, *failures] if self.error else failures

    @property
    def answer(self) -> str:
        return self.exchanges[-1].text if self.exchanges else ""

    def total(self, measure: str) -> Any:
        return sum(getattr(exchange, measure) for exchange in self.exchanges)


def numbered_folders(parent: Path) -> list[Path]:
    """List an experiment's output folders, the newest first."""
    found = [path for path in parent.glob("*") if path.name.isdecimal()]
    return sorted(found, key=lambda path: int(path.name), reverse=True)


def new_folder(parent: Path, fingerprint: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        path = parent / f"{max((int(path.name) for path in numbered_folders(parent)), default=0) + 1:03}"
        with suppress(FileExistsError):  # another process was quicker
            path.mkdir()
            (path / JOURNAL).write_text(json.dumps({"fingerprint": fingerprint}) + "\n", encoding="utf-8")
            return path


def folder_to_resume(parent: Path, fingerprint: str) -> Path:
    for path in numbered_folders(parent):
        with suppress(FileNotFoundError, NotADirectoryError), (path / JOURNAL).open("rb") as journal:
            if fingerprint.encode() in journal.readline():
                return path
    raise DeskbellError(
        f"There is nothing to resume in {parent}: the experiment has not run, or its prompts, cases, checks or models "
        "have changed since. Undo the change, or leave out --resume to start afresh."
    )


class OutputFolder:
    def __init__(self, path: Path, name: str, keys: Collection[str]) -> None:
        self.path = path
        self.results: dict[str, TrialResult] = {}
        self.spent_usd = 0.0
        self.conversations: dict[str, str] = {}  # by trial
        self._name = name
        self._keys = [json.dumps(key)[1:-1] for key in keys if len(key) >= SHORTEST_KEY]
        self._answers: dict[str, dict[str, Exchange]] = {}  # from before a resume, by trial and step
        self._failures: Counter[StepKey] = Counter()
        self._lock = threading.Lock()
        self._journal = (path / JOURNAL).open("a+b")
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise DeskbellError(f"{path} is still being written. Wait for that experiment, or stop it.") from None
        self._replay()

    def close(self) -> None:
        self._journal.close()

    def without_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, "[key]")
        return text

    def write(self, name: str, text: str) -> None:
        (self.path / name).write_bytes(self.without_keys(text).encode(errors="replace"))

    def recorded_answer(self, step: StepKey) -> Exchange | None:
        """Return the answer that this step got before a resume, so that it is not paid for twice."""
        return self._answers.get(step.trial, {}).get(step.name)

    def record(self, step: StepKey, request: Json, response: Json, exchange: Exchange) -> None:
        stem = f"{step.trial}.{step.name}" if step.name else step.trial
        if exchange.error:
            stem += f".failed-{self._failures[step] + 1}"
        if "/" in stem:
            (self.path / stem).parent.mkdir(parents=True, exist_ok=True)
        self.write(f"{stem}.request.json", json.dumps(request, ensure_ascii=False, indent=2) + "\n")
        self.write(f"{stem}.response.json", json.dumps(response, ensure_ascii=False, indent=2) + "\n")
        answer = f"FAILED: {exchange.error}" if exchange.error else exchange.text
        self.write(f"{stem}.txt", f"{self._name}\n{exchange.prompt}\n{answer}\n")
        self._append({"step": step, "exchange": exchange})

    def note_conversation(self, trial: str, conversation: str) -> None:
        self._append({"trial": trial, "conversation": conversation})

    def finish(self, result: TrialResult) -> None:
        self._append({"result": result})

    def _append(self, entry: Json) -> None:
        line = self.without_keys(json.dumps(entry, default=vars))
        with self._lock:
            self._journal.write(f"{line}\n".encode())
            self._journal.flush()
            # Apply the line as written, so that reports too see it with the API keys masked.
            self._apply(json.loads(line))

    def _replay(self) -> None:
        self._journal.seek(0)
        line = b"\n"
        for line in self._journal:
            with suppress(ValueError):  # a line that a crash cut short
                entry = json.loads(line)
                self._apply(entry)
                if "exchange" in entry and not entry["exchange"]["error"]:
                    trial, name = entry["step"]
                    self._answers.setdefault(trial, {})[name] = Exchange(**entry["exchange"])
        if not line.endswith(b"\n"):
            self._journal.write(b"\n")

    def _apply(self, entry: Json) -> None:
        match entry:
            case {"step": step, "exchange": exchange}:
                self.spent_usd += exchange["cost_usd"]
                if exchange["error"]:
                    self._failures[StepKey(*step)] += 1
            case {"trial": trial, "conversation": conversation}:
                self.conversations[trial] = conversation
                self._answers.pop(trial, None)  # they belong to the trial's earlier conversation
            case {"result": fields}:
                fields["exchanges"] = [Exchange(**exchange) for exchange in fields["exchanges"]]
                fields["verdicts"] = [Verdict(**verdict) for verdict in fields["verdicts"]]
                self.results[fields["id"]] = TrialResult(**fields)
