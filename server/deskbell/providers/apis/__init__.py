"""One module for each value of a theme's "api". To add one, put it here, with a class `PROVIDER`."""

import importlib
import pkgutil

from deskbell.providers.step import Provider

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def provider(name: str) -> type[Provider]:
    found: type[Provider] = importlib.import_module(f"{__name__}.{name}").PROVIDER
    return found
