"""The Assistants API, for servers that still speak it."""

from deskbell.providers.apis.assistants.runs import Assistants

PROVIDER = Assistants
