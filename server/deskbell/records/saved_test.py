"""A test that an editor has made from a conversation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Script:
    """What is asked, what the tools reply, and what the last answer is held to."""

    name: str  # may be empty
    questions: list[str]
    tool_outputs: dict[str, list[str]]  # by tool, for its calls in turn
    must_say: list[str]
    must_not_say: list[str]
    is_signed_in: bool = False
    must_not_invent: bool = False
    language: str = ""  # of the conversation that it was made from; empty for the bot's default

    @property
    def title(self) -> str:
        """The question is never copied into the name, where a detail would outlast its rewording."""
        question = " ".join(self.questions[-1].split())
        return self.name or (question if len(question) <= 80 else f"{question[:79]}…")

    @property
    def visitor(self) -> dict[str, str] | None:
        """A stand-in: the real visitor's claims are personal, and would open their records to the tools."""
        return {"sub": "test-visitor"} if self.is_signed_in else None


@dataclass(frozen=True)
class SavedTest:
    id: str
    theme: str
    script: Script
    revision: int
    # Where it came from, so that an erasure finds it. The conversation may have expired.
    conversation_id: str
    visitor_id: str | None
    # Its latest trial, which is a conversation, and a fingerprint of the bot that was tried.
    trial_id: str | None
    tried_on: str
    created_at: float
