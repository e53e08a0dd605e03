import json
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from deskbell.cli import terminal
from deskbell.errors import DeskbellError
from deskbell.records import Json

if TYPE_CHECKING:
    from deskbell.site import Site


@click.command("import-assistant")
@click.argument("file", type=click.File("rb"))
@click.option("--theme", help="The new theme's name. Default: made from the assistant's name.")
def import_assistant(file: BinaryIO, theme: str | None) -> None:
    """Turn each assistant saved in FILE (JSON) into a theme on Responses. Overwrites nothing."""
    from deskbell.themes import THEME_NAME
    from deskbell.themes.conf_file import MAX_BYTES
    from deskbell.themes.from_assistant import read_assistants

    if theme is not None and not THEME_NAME.fullmatch(theme):
        raise DeskbellError("This name cannot stand in a URL. Give --theme up to 64 letters, digits, _ and -.")
    assistants = read_assistants(file.read(MAX_BYTES + 1), file.name)
    if theme and len(assistants) > 1:
        raise DeskbellError(f"{file.name} holds {len(assistants)} assistants. Leave out --theme to import them all.")
    site = terminal.open_site()
    default, names, failures = site.themes.default_name(), [], []
    for assistant in assistants:
        wanted = theme or _name_for(assistant)
        names.append(wanted)
        name = wanted if names.count(wanted) == 1 else f"{wanted}-{names.count(wanted)}"
        try:
            click.echo(terminal.printable("\n".join(_import(site, name, assistant))))
        except DeskbellError as error:
            failures.append(f"{name} was not imported. {error}")
    if default and site.themes.default_name() != default:
        click.echo(f'{default} is no longer the default theme. Name it where you use it, or rename it to "default".')
    if failures:
        raise DeskbellError(terminal.printable("\n".join(failures)))


def _name_for(assistant: Json) -> str:
    plain = unicodedata.normalize("NFKD", str(assistant.get("name", "")).casefold()).encode("ascii", "ignore")
    return "-".join(re.findall(r"\w+", plain.decode()))[:60] or "assistant"


def _import(site: "Site", name: str, assistant: Json) -> list[str]:
    from deskbell.themes.from_assistant import convert
    from deskbell.tools.finder import python_name

    chatbot, notes = convert(assistant)
    _write(site.directory / "themes" / name, chatbot)
    functions = site.functions.scan()
    tools = [tool["name"] for tool in chatbot.get("extend_responses_tools", ())]
    missing = [f"def {python_name(tool)}(arguments: dict) -> str:" for tool in tools if not functions.find(tool)]
    present = [f"{tool}: {found.file}" for tool in tools if (found := functions.find(tool))]
    lines = [f"created  themes/{name}/conf.json"]
    for heading, items in (
        ("Functions to write in functions/:", missing),
        ("Served by functions you already have:", present),
        ("To review:", notes),
    ):
        if items:
            lines += [f"\n{heading}", *(f"  {item}" for item in items)]
    return [*lines, ""]


def _write(folder: Path, chatbot: Json) -> None:
    from deskbell.themes.conf_file import MAX_BYTES

    content = (json.dumps({"chatbot": chatbot}, indent=2, ensure_ascii=False) + "\n").encode()
    if len(content) > MAX_BYTES:
        raise DeskbellError("Its conf.json would be larger than 2 MB. Shorten the instructions or the tools.")
    try:
        if any(folder.rglob("conf.json")):
            raise DeskbellError(f"The theme {folder} exists. Move it away, or choose another name with --theme.")
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "conf.json").open("xb") as stream:
            stream.write(content)
    except OSError as error:
        raise DeskbellError(f"Cannot write to {folder}: {error.strerror}.") from None
