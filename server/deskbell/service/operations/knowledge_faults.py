"""Faults in the addresses that a theme's crawl starts from."""

from collections.abc import Iterator

from deskbell.errors import Fault
from deskbell.knowledge.addresses import address
from deskbell.knowledge.extract import Unreadable
from deskbell.site import Site
from deskbell.themes.report import quote


def address_faults(site: Site) -> Iterator[Fault]:
    """Yield a fault for each entry that is not a web address. The bot still serves, with its other sources."""
    for theme in site.themes_from_files():
        for key in ("sites", "sitemaps"):
            for number, text in enumerate(theme.knowledge.get(key, ())):
                try:
                    address(text.strip())
                except Unreadable:
                    place, problem = f"chatbot.knowledge.{key}[{number}]", f"{quote(text)} is not a web address."
                    fix = f"Write it in full, starting with https://. Files belong in themes/{theme.name}/knowledge/."
                    yield Fault(f"themes/{theme.name}/conf.json", place, problem, fix)
