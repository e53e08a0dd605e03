"""Embeds a theme's passages where people can watch."""

import sys
import time
from typing import TYPE_CHECKING

from deskbell.cli import terminal
from deskbell.records.theme import Theme

if TYPE_CHECKING:
    from deskbell.site import Site

LINE_SECONDS = 30  # between lines of progress in a log


def embed_passages(site: "Site", theme: Theme, to_the_end: bool = True) -> None:
    """End when every passage has its vector, or else after a few seconds. If the model fails, say why."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from deskbell.knowledge.meaning.embedder import NoEmbedding
    from deskbell.runs.retrieval.embedding import Embedding, coverage

    embedding, line_at = Embedding(site), time.monotonic() + LINE_SECONDS
    columns, is_hidden = (*Progress.get_default_columns(), MofNCompleteColumn()), not sys.stderr.isatty()
    try:
        # First without the bar, which a download's lines would break.
        if not (embedding.take_turn(theme) and to_the_end):
            return
        with Progress(*columns, console=Console(stderr=True), transient=True, disable=is_hidden) as bar:
            task, has_more = bar.add_task("Meaning"), True
            while has_more:
                state = coverage(site, theme)
                bar.update(task, completed=state.embedded, total=state.passages)
                if is_hidden and time.monotonic() > line_at:
                    line_at += LINE_SECONDS
                    terminal.note(f"Embedded {state.embedded} of {state.passages} passages.")
                has_more = embedding.take_turn(theme)
    except NoEmbedding as error:
        terminal.note(f"Search is by words only. {error}")
