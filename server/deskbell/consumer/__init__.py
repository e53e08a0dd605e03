"""The process that takes runs from the queues, and does what is left to do between them."""

import functools
from typing import Any


@functools.cache
def __getattr__(name: str) -> Any:
    """Create `deskbell.consumer.huey` only when `huey_consumer` asks for it, since that opens a site."""
    if name != "huey":
        raise AttributeError(name)
    from deskbell.consumer.stock_huey import create_huey
    from deskbell.errors import DeskbellError
    from deskbell.site import Site

    try:
        site = Site()
        site.settings.check()  # later, Huey would only log the error and stay up
        return create_huey(site)
    except DeskbellError as error:
        raise SystemExit(f"Error: {error}") from None
