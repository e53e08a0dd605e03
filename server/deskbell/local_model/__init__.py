"""A small model on this machine, for sites that have no API key."""

from deskbell.hosting.state import Address
from deskbell.local_model.download import former_default_note, is_installed, prepare
from deskbell.local_model.process import LocalModel
from deskbell.local_model.prompt import CONTEXT_TOKENS, request_params

__all__ = [
    "CONTEXT_TOKENS",
    "Address",
    "LocalModel",
    "former_default_note",
    "is_installed",
    "prepare",
    "request_params",
]
