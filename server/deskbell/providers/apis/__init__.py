"""One module for each value of a theme's "api". To add one, put it here, with a function `provider`."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from deskbell.providers.step import Keeper, Provider

if TYPE_CHECKING:
    from deskbell.providers.wire import Wire

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def provider(name: str, wire: "Wire", keeper: Keeper | None = None) -> Provider:
    """`keeper` is there if the step belongs to a run."""
    made: Provider = importlib.import_module(f"{__name__}.{name}").provider(wire, keeper)
    return made
