"""Samples set against a baseline and a target."""

from dataclasses import dataclass
from statistics import median


@dataclass
class Comparison:
    name: str
    samples: list[float]
    baseline_name: str
    baseline: list[float]
    target: float  # the highest ratio of the medians that passes
    unit: str = "ms"

    @property
    def ratio(self):
        return median(self.samples) / median(self.baseline)

    @property
    def met(self):
        return self.ratio <= self.target

    def __str__(self):
        sides = (("deskbell", self.samples), (self.baseline_name, self.baseline))
        lines = [
            f"  {name:<10}median {median(values):.1f} {self.unit}"
            f" ({min(values):.1f} to {max(values):.1f}, n={len(values)})"
            for name, values in sides
        ]
        verdict = f"  {'ratio':<10}{self.ratio:.3f}, target {self.target}: {'met' if self.met else 'MISSED'}"
        return "\n".join([self.name, *lines, verdict])
