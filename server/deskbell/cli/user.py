import sys
from typing import Any

import click

from deskbell.cli import terminal
from deskbell.errors import DeskbellError
from deskbell.records.account import ROLES, Account


@click.group()
def user() -> None:
    """Manage the backend's accounts."""


@user.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(ROLES))
@click.option("--theme", "themes", multiple=True, help="Limit the account to this bot; may be repeated.")
@click.option("--display-name", default="", help="What visitors see above this person's replies.")
def add(name: str, role: Any, themes: tuple[str, ...], display_name: str) -> None:
    """Make an account. The password is asked for, or read from standard input."""
    from deskbell.service.team import accounts, passwords
    from deskbell.store.audit import COMMAND

    site, name = terminal.open_site(), accounts.normal_name(name)
    if unknown := set(themes) - set(site.themes.names()):
        raise DeskbellError(f"There is no theme {', '.join(unknown)}. This site has: {', '.join(site.themes.names())}.")
    hashed = passwords.hashed(passwords.checked(_read_password()))
    accounts.add(site, COMMAND, Account(name, role, display_name, themes, hashed))
    click.echo(f"{name} can now log in as {role}.")


@user.command("list")
def list_accounts() -> None:
    """List the accounts."""
    for account in terminal.open_site().store.accounts.all():
        state = "invited" if not account.password_hash else "second factor" if account.totp_secret else "password"
        click.echo(
            terminal.printable("  ".join([account.name, account.role, ",".join(account.themes) or "all bots", state]))
        )


@user.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove an account, and end its logins."""
    from deskbell.service.team import accounts
    from deskbell.store.audit import COMMAND

    accounts.remove(terminal.open_site(), COMMAND, accounts.normal_name(name))
    click.echo(terminal.printable(f"{name} is removed."))


@user.command()
@click.argument("name")
def reset(name: str) -> None:
    """Set a new password, drop the second factor, and end the account's logins."""
    from deskbell.service.team import accounts
    from deskbell.store.audit import COMMAND

    site, name = terminal.open_site(), accounts.normal_name(name)
    if site.settings.admin_password:  # apply it first, or the next start would overwrite the new password
        accounts.ensure_first_admin(site)
    if site.store.accounts.get(name) is None:
        raise DeskbellError("There is no such account. `deskbell user list` shows them, and `user add` makes one.")
    accounts.reset(site, COMMAND, name, _read_password())
    click.echo(f"{name} can now log in with the new password.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline()
