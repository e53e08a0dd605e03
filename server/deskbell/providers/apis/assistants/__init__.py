"""The Assistants API, for servers that still speak it."""

from deskbell.providers.apis.assistants.runs import Assistants
from deskbell.providers.step import Keeper, Provider
from deskbell.providers.wire import Wire


def provider(wire: Wire, keeper: Keeper | None) -> Provider:
    assert keeper, "only a run sees to it that its thread is deleted"
    return Assistants(wire, keeper)
