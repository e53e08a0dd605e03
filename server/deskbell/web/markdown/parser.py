"""CommonMark with tables and bare links, adjusted so that ordinary prose reads as it was written."""

import threading
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

MAX_BLOCK_DEPTH = 16
FIRST_CJK = "\u2e80"


def parse(text: str) -> list[Token]:
    parser, lock = _parser()
    with lock:  # linkify keeps its last match on the shared object
        return parser.parse(text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # judged when nodes are built, where a refused link keeps its label


@cache
def _parser() -> tuple[MarkdownIt, threading.Lock]:
    parser = _Parser("commonmark", {"html": False, "linkify": True})
    parser.enable(["table", "strikethrough", "linkify"])
    assert parser.linkify is not None
    parser.linkify.set({"fuzzy_link": False})  # or setup.py and notes.md would be web addresses
    parser.block.ruler.before("table", "too_deep", _flatten_deep_blocks)
    parser.inline.ruler.before("emphasis", "star_in_word", _keep_star_in_word)
    return parser, threading.Lock()


def _flatten_deep_blocks(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Keep deeply nested text as a paragraph. Past its own nesting limit, markdown-it would drop it."""
    return state.level >= MAX_BLOCK_DEPTH and paragraph(state, start, end, silent)


def _keep_star_in_word(state: StateInline, silent: bool) -> bool:
    """Keep a star inside a word, as in Bürger*innen or 2*3, as text. Scripts without spaces are exempt."""
    at = state.pos
    if state.src[at] != "*" or at == 0 or at + 1 >= state.posMax:
        return False
    if not all(char.isalnum() and char < FIRST_CJK for char in (state.src[at - 1], state.src[at + 1])):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True
