"""Guesses the language of a short text from its function words."""

import functools
import re

from deskbell.languages import code_of, having, texts

LONGEST_SAMPLE = 2000


def guess_language(text: str, default: str) -> str:
    """Name the language with the most function words in the text. In a tie, `default` comes first."""
    words = re.findall(r"[\u4e00-\u9fff]|[^\W\d]+", text[:LONGEST_SAMPLE].lower())
    codes = (code_of(default), *having("search"))
    return max(codes, key=lambda code: sum(word in _function_words(code) for word in words))


@functools.lru_cache
def _function_words(code: str) -> frozenset[str]:
    listed = " ".join(texts(code, "search").get("function_words", ()))
    return frozenset(re.findall(r"[\u4e00-\u9fff]|\w+", listed))
