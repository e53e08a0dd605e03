"""200 chats that arrive within a second, beside the model alone and three peers. Half of --repeats each.
Added delay is the time to the first text, less that of the quickest direct chat in the same round."""

import asyncio
import math
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from ..load import ask, burst, scaled
from ..peers import PEERS, peer
from ..plot import draw
from ..report import Comparison, Figures, p95
from ..servers import deskbell, model_for
from ..workload import VARIANTS

CHATS, WARM_UP_CHATS = 200, 10
FIRST, ADDED, LAST = "p95 first text", "p95 added delay", "p95 last text"
CPU, MEMORY = "CPU per answer", "Memory, PSS"
UNITS = {FIRST: "ms", ADDED: "ms", LAST: "ms", CPU: "ms", MEMORY: "MB"}
UNITS |= {"The client's own CPU per answer": "ms", "The model's own CPU per answer": "ms"}


async def run(repeats, variants, scale, only, plot):
    count, rows = scaled(CHATS, scale), {}
    for variant in variants:
        heading = f"{count} chats{VARIANTS[variant]}"
        found = await measure(variant, [] if only else PEERS, count, math.ceil(repeats / 2))
        for name, samples in found.items():
            yield Figures(f"{heading}: {name}", samples, UNITS[name])
        for comparison in compare(heading, found):
            yield comparison
        rows[heading] = [Figures(name, found[name], UNITS[name]) for name in (FIRST, CPU, MEMORY)]
        if plot:
            plot.write_text(draw(rows))


async def measure(variant, peers, count, rounds):
    found = {name: defaultdict(list) for name in UNITS}
    with ExitStack() as stack:
        model = stack.enter_context(model_for(variant))
        servers = {"direct": model, "deskbell": stack.enter_context(deskbell(model, variant))}
        servers |= {name: stack.enter_context(peer(name, model, variant)) for name in peers}
        expected = await warm_up(servers, min(count, WARM_UP_CHATS))
        for _ in range(rounds):
            for name, server in servers.items():
                result = await burst(server, model, count, expected)
                if failures := result.failures:
                    raise RuntimeError(f"{len(failures)} chats with {name} failed") from failures[0].error
                if server is model:
                    floor = min(answer.first_text for answer in result.outcomes)
                for figure, value in figures(result, floor).items():
                    if server is not model or figure not in (CPU, MEMORY):
                        found[figure][name].append(value)
    return found


async def warm_up(servers, count):
    """Several chats each, to reach every worker. Gives the model's answer."""
    answers = await asyncio.gather(*(ask(server) for server in servers.values() for _ in range(count)))
    return answers[0].text


def figures(result, floor):
    answers = result.outcomes
    first, last = p95([a.first_text for a in answers]), p95([a.last_text for a in answers])
    cpu = {name: 1000 * seconds / len(answers) for name, seconds in result.cpu_seconds.items()}
    values = (1000 * first, 1000 * (first - floor), 1000 * last, cpu["server"], result.megabytes)
    return dict(zip(UNITS, (*values, cpu["client"], cpu["model"]), strict=True))


def compare(heading, found):
    targets = [(FIRST, "direct", 1.35)]
    if peers := [name for name in PEERS if name in found[ADDED]]:
        best = min(peers, key=lambda name: median(found[ADDED][name]))
        targets += [(ADDED, best, 0.2), (CPU, "ChatKit", 0.6), (MEMORY, "ChatKit", 1.25)]
    for name, other, target in targets:
        ours, theirs = found[name]["deskbell"], found[name][other]
        yield Comparison(f"{heading}: {name} against {other}", ours, other, theirs, target, UNITS[name])
