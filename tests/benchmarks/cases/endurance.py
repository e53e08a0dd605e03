"""10,000 conversations with a fast model, 25 at a time: memory and open files level off, and events are compacted."""

import asyncio
import time

from ..load import ask, scaled
from ..report import Check, Comparison
from ..servers import deskbell, model_for, store_of

CONVERSATIONS, AT_ONCE, STAGES = 10_000, 25, 10
# Long enough to be written in several pieces, or there would be nothing to compact.
FAST = ("--first-ms=1", "--tokens=10", "--gap-ms=12")
MEMORY_GROWTH, FILES_GROWTH = 1.05, 1.1
# A run that has only just ended may keep its events, for readers who are still on their way.
OLDER_HALF = """
    SELECT count(DISTINCT older.id) AS runs, count(events.id) AS events,
        count(CASE WHEN kind = 'text' THEN 1 END) AS texts
    FROM (SELECT id FROM runs WHERE status = 'completed' ORDER BY ended_at LIMIT ?) AS older
    LEFT JOIN events ON events.run_id = older.id
"""


async def run(scale):
    each, memory, files = scaled(CONVERSATIONS / STAGES, scale), [], []
    with model_for("plain", *FAST) as model, deskbell(model) as server:
        expected, start = (await ask(model)).text, time.monotonic()
        for stage in range(1, STAGES + 1):
            waiting = iter(range(each))
            await asyncio.gather(*(converse(server, waiting, expected) for _ in range(AT_ONCE)))
            memory.append(server.megabytes())
            files.append(server.open_files())
            seconds = time.monotonic() - start
            print(f"  {stage * each:>6,} after {seconds:3.0f} s: {memory[-1]:.1f} MB, {files[-1]} files", flush=True)
        with store_of(server.directory) as store:
            [row] = store.database.query(OLDER_HALF, STAGES * each // 2)
    name = "in the last three tenths, against the third to fifth"
    yield Comparison(f"Memory {name}", memory[-3:], "earlier", memory[2:5], MEMORY_GROWTH, "MB")
    yield Comparison(f"Open files {name}", files[-3:], "earlier", files[2:5], FILES_GROWTH, "files")
    found = f"{row['events'] / row['runs']:.2f} stored events a run, {row['texts'] / row['runs']:.2f} of them text"
    yield Check("The older half of the finished runs keep one text event at most", found, row["texts"] <= row["runs"])


async def converse(server, waiting, expected):
    for _ in waiting:
        (await ask(server, opened=False)).expect(expected)
