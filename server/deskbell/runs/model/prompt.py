"""What the model is told for one step."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from deskbell import local_model
from deskbell.providers.step import Prompt
from deskbell.records import Json
from deskbell.records.conversation import Message
from deskbell.records.theme import Theme, Tool

OUTPUT_TOKENS = 4096
HISTORY_CHARACTERS = 100_000
# A file counts for little, so that the questions that follow it still have it. But each request sends it again.
FILE_CHARACTERS, FILE_BYTES_PER_CHARACTER = 10_000, 250
LOCAL_OUTPUT_TOKENS = 512
# The rest of the local model's context goes to its template, the tools and the answer.
LOCAL_HISTORY_CHARACTERS = local_model.CONTEXT_TOKENS
OUTPUT_LIMIT_PARAMS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def build_prompt(
    theme: Theme,
    tools: Sequence[Tool],
    history: Sequence[Message],
    may_call: bool,
    is_local: bool,
    visitor: Json | None = None,
) -> Prompt:
    question = next((message.text for message in reversed(history) if message.role == "visitor"), "")
    own = local_model.request_params(_examples(theme, tools), question, theme.visitor_language) if is_local else {}
    params = own | theme.params
    # Each API has its own name for the output limit; a theme may use any of them.
    limits = [(name, limit) for name in OUTPUT_LIMIT_PARAMS if (limit := params.pop(name, None))]
    limit_name, limit = limits[0] if limits else (None, LOCAL_OUTPUT_TOKENS if is_local else OUTPUT_TOKENS)
    notes = (calendar_note(datetime.now(ZoneInfo(theme.timezone))), "" if visitor else _sign_in_note(theme))
    return Prompt(
        instructions="\n\n".join([theme.instructions, *filter(None, (*notes, _language_note(theme)))]).strip(),
        messages=latest_turns(history, LOCAL_HISTORY_CHARACTERS if is_local else HISTORY_CHARACTERS),
        tools=tools,
        may_call=may_call,
        max_output_tokens=limit,
        limit_name=limit_name,
        params=params,
    )


def _examples(theme: Theme, tools: Sequence[Tool]) -> list[Json]:
    """Return the theme's examples, without those that call a tool which the model is not offered."""
    offered = (None, *(tool.name for tool in tools))
    return [example for example in theme.examples if example.get("tool") in offered]


def _sign_in_note(theme: Theme) -> str:
    labels = ", ".join(tool.label for tool in theme.tools.values() if tool.enabled and tool.requires_identity)
    return labels and f"The user is not signed in. If they want one of these, ask them to sign in first: {labels}."


def _language_note(theme: Theme) -> str:
    note = f'The user is on a page in the language "{theme.visitor_language}". Answer in it, unless they use another.'
    return note if len(theme.languages) > 1 else ""


def calendar_note(now: datetime) -> str:
    """Spelt out, since models miscount days. It has no time of day, so that providers can cache the prompt."""
    today = now.date()
    sunday = today + timedelta(days=6 - today.weekday())
    saturday = sunday - timedelta(days=1)
    return (
        f"Today is {WEEKDAYS[today.weekday()]}, {today} ({now.tzinfo}). Tomorrow is {today + timedelta(days=1)}. "
        f"This weekend is {max(saturday, today)} to {sunday}."
    )


def latest_turns(history: Sequence[Message], characters: int) -> Sequence[Message]:
    """Return as many of the latest whole turns as fit, and always the last one."""
    start = None
    for position in reversed(range(len(history))):
        message = history[position]
        characters -= len(message.text) + sum(len(call.arguments) + len(call.output) for call in message.calls)
        characters -= max(FILE_CHARACTERS, len(message.file.data) // FILE_BYTES_PER_CHARACTER) if message.file else 0
        if characters < 0 and start is not None:
            break
        if message.role == "visitor":
            start = position
    return history[start:]
