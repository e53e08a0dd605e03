"""Keeps a model's reasoning and raw tool calls from the visitor, where its server leaves them in the text."""

import json
import re
from collections.abc import Collection

THINKING = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
THINKING |= {"<|channel|>analysis": "<|channel|>final<|message|>", "<|channel|>final": "<|message|>"}  # gpt-oss
CALLS = ("<tool_call>", "<|tool_call|>", "[TOOL_CALLS]", "<|python_tag|>", "<function=", "<|channel|>commentary")
END_OF_UNTAGGED = "</think>"  # some templates open the tag themselves, so that only its end is in the text
UNTAGGED_END = re.compile(rf"(?<![`\"'])(?<!\w ){END_OF_UNTAGGED}")  # neither in quotes nor a word of a sentence
TAGS = (*THINKING, *CALLS, END_OF_UNTAGGED)
TAG = re.compile("|".join(map(re.escape, TAGS)))


class MarkupFilter:
    """Takes one step's text in pieces, and gives back what a visitor may see."""

    def __init__(self, may_be_untagged: bool = False, is_mostly_untagged: bool = False) -> None:
        self.text = ""  # all that has been given back
        self.has_call = False
        self.had_untagged = False  # what was given back before the last piece was reasoning after all
        self._pending = ""
        self._hidden_until = END_OF_UNTAGGED if may_be_untagged else ""
        self._is_guess, self._is_likely = may_be_untagged, is_mostly_untagged
        self._trims = False
        self._searched = 0  # characters of what is pending

    def feed(self, piece: str) -> str:
        self._pending += piece
        shown = ""
        while not self.has_call:
            if self._hidden_until:
                end = UNTAGGED_END if self._is_guess else re.compile(re.escape(self._hidden_until))
                if not (found := end.search(self._pending, self._searched)):
                    self._searched = max(0, len(self._pending) - len(self._hidden_until))
                    break
                rest, self._searched = self._pending[found.end() :], 0
                self.had_untagged |= self._is_guess
                self._pending, self._hidden_until, self._is_guess, self._trims = rest, "", False, True
            elif tag := TAG.search(self._pending):
                shown += self._show(self._pending[: tag.start()])
                self._pending = self._pending[tag.end() :]
                is_word = tag[0] == END_OF_UNTAGGED and not UNTAGGED_END.search(self.text[-2:] + tag[0])
                if is_word or self.text.endswith("`") or self.text.count("```") % 2:  # the answer is about that tag
                    shown += self._show(tag[0])
                elif tag[0] == END_OF_UNTAGGED:
                    self.text, shown, self.had_untagged, self._trims = "", "", True, True
                else:
                    self.has_call, self._hidden_until = tag[0] in CALLS, THINKING.get(tag[0], "")
            else:
                held = _start_of_tag(self._pending)
                shown, self._pending = shown + self._show(self._pending[:held]), self._pending[held:]
                break
        return shown

    def finish(self, is_whole: bool) -> str:
        """Give back what was held in case it became a tag."""
        if self._is_guess and (is_whole or not self._is_likely):  # this time the model did not reason
            self._hidden_until, self._is_guess, self._searched = "", False, 0
            return self.feed("") + self.finish(is_whole)
        return "" if self.has_call or self._hidden_until else self._show(self._pending)

    def _show(self, text: str) -> str:
        if self._trims and not self.text:
            text = text.lstrip()
        self.text += text
        return text


def _start_of_tag(text: str) -> int:
    start = max(text.rfind("<"), text.rfind("["))
    return start if start >= 0 and any(tag.startswith(text[start:]) for tag in TAGS) else len(text)


def is_bare_call(text: str, tools: Collection[str]) -> bool:
    """Llama's templates write a call as plain JSON, and some models put that in a code block."""
    try:
        call = json.loads(text.strip().strip("`").removeprefix("json"))
        call = call[0] if isinstance(call, list) else call
        return call["name"] in tools and bool(call.keys() & {"arguments", "parameters"})
    except (ValueError, RecursionError, LookupError, TypeError):
        return False
