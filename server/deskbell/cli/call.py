import logging

import click

from deskbell.cli import terminal
from deskbell.logs import configure_logging


@click.command()
@click.argument("name")
@click.argument("arguments", metavar="JSON", default="{}")
@terminal.theme_option
@click.option("--yes", is_flag=True, help="Approve the call if the tool needs confirmation.")
def call(name: str, arguments: str, theme: str | None, yes: bool) -> None:
    """Run one tool through the real pipeline and print its output. Exits 1 if it is refused or fails."""
    from deskbell.consumer.inline import inline_consumer

    configure_logging(logging.CRITICAL)
    site = terminal.open_site()
    chosen = terminal.choose_theme(site, theme)
    with inline_consumer(site) as consumer:
        result = consumer.call_tool(chosen.name, name, arguments, (lambda _: True) if yes else terminal.confirm)
    if result.state != "done":
        hint = " Pass --yes to approve it." if result.state == "declined" else ""
        raise click.ClickException(terminal.printable(f"{result.state}: {result.error or result.output}{hint}"))
    click.echo(terminal.printable(result.output))
