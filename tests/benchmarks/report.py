"""Samples set against a baseline and a target."""

import math
from dataclasses import dataclass
from statistics import median


@dataclass
class Comparison:
    name: str
    samples: list[float]
    baseline_name: str
    baseline: list[float]
    target: float  # for the ratio of the medians
    unit: str = "ms"
    higher_is_better: bool = False

    @property
    def ratio(self):
        return median(self.samples) / median(self.baseline)

    @property
    def met(self):
        return self.ratio >= self.target if self.higher_is_better else self.ratio <= self.target

    def __str__(self):
        sides = (("deskbell", self.samples), (self.baseline_name, self.baseline))
        lines = [row(name, values, self.unit) for name, values in sides]
        verdict = f"  {'ratio':<10}{self.ratio:.3f}, target {self.target}: {'met' if self.met else 'MISSED'}"
        return "\n".join([self.name, *lines, verdict])


@dataclass
class Figures:
    """Samples by name, with no target."""

    name: str
    samples: dict[str, list[float]]
    unit: str = "ms"
    met = True

    def __str__(self):
        return "\n".join([self.name, *(row(name, values, self.unit) for name, values in self.samples.items())])


@dataclass
class Check:
    """A target that is no ratio."""

    name: str
    found: str
    met: bool

    def __str__(self):
        return f"{self.name}\n  {self.found}: {'met' if self.met else 'MISSED'}"


def row(name, values, unit):
    spread = f"{min(values):.1f} to {max(values):.1f}, n={len(values)}"
    return f"  {name:<9} median {median(values):.1f} {unit} ({spread})"


def p95(values):
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]
