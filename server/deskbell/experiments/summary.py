"""Adds up an experiment's results, and compares them with those of the last time that it ran."""

import json
import math
import statistics
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from deskbell.experiments.folder import OutputFolder, TrialResult, numbered_folders
from deskbell.experiments.plan import Plan
from deskbell.records import Json

SUMMARY = "summary.json"
Z_95 = 1.959964


def wilson(passed: int, count: int) -> tuple[float, float]:
    """Compute Wilson's 95 % interval of a pass rate, which holds even for few runs and for rates of 0 and 1."""
    if not count:
        return 0, 1
    centre = passed + Z_95**2 / 2
    spread = Z_95 * math.sqrt(passed * (count - passed) / count + Z_95**2 / 4)
    return max(0, (centre - spread) / (count + Z_95**2)), min(1, (centre + spread) / (count + Z_95**2))


@dataclass
class Tally:
    """The figures of a group of results, such as those of one variant."""

    results: list[TrialResult] = field(default_factory=list)

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    @property
    def rate(self) -> float:
        return self.statuses["passed"] / max(len(self.results), 1)

    @property
    def score(self) -> str:
        return f"{self.statuses['passed']}/{len(self.results)}"

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.statuses["passed"], len(self.results))

    @cached_property
    def latencies(self) -> list[float]:
        return sorted(result.total("latency_ms") for result in self.results if not result.error) or [0]

    def latency(self, share: float) -> float:
        """Return the latency in milliseconds that this share of the runs stayed within."""
        if share == 0.5:
            return statistics.median(self.latencies)
        return self.latencies[max(math.ceil(share * len(self.latencies)) - 1, 0)]

    @property
    def cost_usd(self) -> float:
        return float(sum(result.total("cost_usd") for result in self.results))

    @property
    def mean_cost_usd(self) -> float:
        return self.cost_usd / max(len(self.results), 1)

    @property
    def as_json(self) -> Json:
        return {
            "rate": self.rate,
            "score": self.score,
            "median_ms": self.latency(0.5),
            "mean_cost_usd": self.mean_cost_usd,
            "answer": self.results[0].answer if self.results else "",
        }


@dataclass(frozen=True)
class ScoreChange:
    kind: str  # worse, better, new or removed
    case: str
    variant: str
    before: str
    now: str


class ExperimentSummary:
    def __init__(self, plan: Plan, folder: OutputFolder, stop_reason: str, instructions: dict[str, str]) -> None:
        self.plan, self.folder, self.stop_reason, self.instructions = plan, folder, stop_reason, instructions
        self.all = Tally([folder.results[trial.id] for trial in plan.trials() if trial.id in folder.results])
        self.variants = {str(variant.name): Tally() for variant in plan.variants}
        self.cases = {str(case.name): {name: Tally() for name in self.variants} for case in plan.cases}
        for result in self.all.results:
            self.variants[result.variant].results.append(result)
            self.cases[result.case][result.variant].results.append(result)
        self.not_run = plan.size - len(self.all.results)
        self.previous = self._previous()

    @property
    def exit_code(self) -> int:
        if self.not_run or self.all.statuses["error"]:
            return 1
        return 3 if self.all.statuses["failed"] else 0

    @property
    def as_json(self) -> Json:
        return {
            "folder": self.folder.path.name,
            "is_whole": not self.not_run,
            "spent_usd": self.folder.spent_usd,
            "instructions": self.instructions,
            "variants": {name: tally.as_json for name, tally in self.variants.items()},
            "cases": {case: {name: it.as_json for name, it in row.items()} for case, row in self.cases.items()},
        }

    def before(self, case: str, variant: str) -> Json | None:
        return self.previous["cases"].get(case, {}).get(variant) if self.previous else None

    @cached_property
    def changes(self) -> list[ScoreChange]:
        if self.previous is None:
            return []
        found = []
        for case, row in self.cases.items():
            for variant, tally in row.items():
                if (before := self.before(case, variant)) is None:
                    found.append(ScoreChange("new", case, variant, "", tally.score))
                elif tally.results and tally.rate != before["rate"]:
                    kind = "better" if tally.rate > before["rate"] else "worse"
                    found.append(ScoreChange(kind, case, variant, before["score"], tally.score))
        for case, earlier in self.previous["cases"].items():
            gone = [variant for variant in earlier if variant not in self.cases.get(case, ())]
            found += [ScoreChange("removed", case, variant, earlier[variant]["score"], "") for variant in gone]
        return sorted(found, key=lambda change: ("worse", "better", "new", "removed").index(change.kind))

    def _previous(self) -> Json | None:
        """Load the summary of the latest earlier experiment that reached its end."""
        for path in numbered_folders(self.folder.path.parent):
            with suppress(OSError, ValueError, KeyError):
                if int(path.name) < int(self.folder.path.name):
                    stored: Json = json.loads((path / SUMMARY).read_bytes())
                    if stored["is_whole"]:
                        return stored
        return None
