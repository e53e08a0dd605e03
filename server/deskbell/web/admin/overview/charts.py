"""Lays out bar charts, in a box that is one unit wide for each bar and 100 high."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

HEIGHT = 100
_THINNEST = 1.5  # the least height of a bar, so that a small value does not look like zero


@dataclass(frozen=True)
class Bar:
    position: int
    series: int
    y: float
    height: float


@dataclass(frozen=True)
class Chart:
    top: float  # the value at the upper edge
    bars: list[Bar]

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - value / self.top), 2)


def bar_chart(stacks: Sequence[Sequence[float]], at_least: float) -> Chart:
    """Lay out a bar for each stack. A stack has one value for each series, from the bottom up."""
    highest = max(map(sum, stacks))
    top = (_rounded_up(highest) if highest > at_least else at_least) or 1
    bars = []
    for position, stack in enumerate(stacks):
        y = float(HEIGHT)
        for series, value in enumerate(stack):
            if value > 0:
                height = max(HEIGHT * value / top, _THINNEST)
                y -= height
                bars.append(Bar(position, series, round(y, 2), round(height, 2)))
    return Chart(top, bars)


def _rounded_up(value: float) -> float:
    step = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / step) * step
