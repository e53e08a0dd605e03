"""A scripted stand-in for OpenAI's Responses, Chat Completions and Assistants APIs, over real HTTP."""

from .script import MISSING, Call, Reply, Step
from .server import ScriptedModel

__all__ = ["MISSING", "Call", "Reply", "ScriptedModel", "Step"]
