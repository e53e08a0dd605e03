"""The Assistants API, for servers that still speak it."""

from deskbell.providers.assistants.remote import Keeper, Remote
from deskbell.providers.assistants.runs import Assistants

__all__ = ["Assistants", "Keeper", "Remote"]
