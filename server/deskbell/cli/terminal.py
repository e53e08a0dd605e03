"""What the commands share: opening the site, choosing a theme, and talking to the person at the terminal."""

import re
import sys
from typing import TYPE_CHECKING

import click

from deskbell.errors import DeskbellError, Refused
from deskbell.records import Json
from deskbell.records.theme import Theme

if TYPE_CHECKING:
    from rich.progress import Progress

    from deskbell.site import Site

theme_option = click.option("--theme", help='The theme. Default: "default", or the only one.')


def open_site() -> "Site":
    from deskbell.site import Site

    context = click.get_current_context()
    site = Site(context.obj)
    context.call_on_close(site.local_model.close)
    context.call_on_close(site.embedder.close)
    return site


def choose_theme(site: "Site", name: str | None) -> Theme:
    names = site.themes.names()
    if not names:
        raise DeskbellError(f"{site.directory} has no themes. Use --site, or create one with `deskbell init DIR`.")
    name = name or site.themes.default_name()
    if name is None or name not in names:
        raise DeskbellError(f"Choose a theme with --theme: {', '.join(names)}.")
    faults = [str(fault) for fault in site.themes.faults(name) if fault.severity == "error"]
    try:
        theme = site.published_theme(name)
    except Refused:
        raise DeskbellError("\n".join(faults)) from None
    if faults:
        note("\n".join([*faults, "Using the last good version of this theme."]))
    return theme


def prepare_model(site: "Site", theme: Theme) -> None:
    """Download and start the local model if the theme uses it, and show the progress."""
    from deskbell import local_model

    if site.uses_local_model(theme):
        if local_model.is_installed():
            local_model.prepare(site.settings.local_model, note)
        name = site.endpoint(theme).model
        note(f"Using {name}, a small demo model on this machine. Set OPENAI_API_KEY in .env for good answers.")


def progress_bar() -> "Progress":
    """Make a bar that is drawn on standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def note(text: str) -> None:
    click.secho(printable(text), err=True, dim=True)


def printable(text: str) -> str:
    """Remove control characters, so that text from models and tools cannot steer the terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text)


def confirm(question: Json) -> bool:
    lines = [
        f"\n{question['label']}",
        *([question["summary"]] if "summary" in question else []),
        *(f"  {field['label']}: {field['value']}" for field in question["fields"]),
    ]
    if question["repeat"]:
        lines.append("An earlier call of this tool may already have gone through.")
    click.echo(printable("\n".join(lines)), err=True)
    if not sys.stdin.isatty():
        note("Declined: this needs approval, and there is no terminal to ask at.")
        return False
    return click.confirm("Approve?", err=True)
