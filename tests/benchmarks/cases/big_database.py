"""Time to the first text of a lone chat with a million messages stored, against an empty database."""

from functools import partial

from ..history import fill
from ..load import SHORT, ask, first_texts, scaled
from ..report import Comparison
from ..servers import deskbell, model_for, store_of

TARGET = 1.05
CONVERSATIONS = 201_000  # of five messages on average


async def run(repeats, scale):
    filling = partial(fill, count=scaled(CONVERSATIONS, scale))
    with model_for("plain", SHORT) as model, deskbell(model, fill=filling) as big, deskbell(model) as empty:
        expected = (await ask(model)).text
        await first_texts([big, empty], 1, expected)
        ours, baseline = await first_texts([big, empty], 3 * repeats, expected)
        with store_of(big.directory) as store:
            [row] = store.database.query("SELECT count(*) AS messages FROM messages")
        yield Comparison(f"First text with {row['messages']:,} messages stored", ours, "empty", baseline, TARGET)
