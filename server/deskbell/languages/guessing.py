"""Guesses the language of a short text from its function words and special letters."""

import functools
import re

from deskbell.languages import code_of, having, texts

LONGEST_SAMPLE = 2000


def guess_language(text: str, default: str) -> str:
    """Name the language whose function words and letters occur most in the text. `default` wins a tie."""
    words = re.findall(r"[\u4e00-\u9fff]|[¿¡]|[^\W\d]+", text[:LONGEST_SAMPLE].lower())

    def signs(code: str) -> int:
        letters = set(texts(code, "search").get("letters", ""))
        return sum(word in _function_words(code) or not letters.isdisjoint(word) for word in words)

    return max((code_of(default), *having("search")), key=signs)


@functools.lru_cache
def _function_words(code: str) -> frozenset[str]:
    listed = " ".join(texts(code, "search").get("function_words", ()))
    return frozenset(re.findall(r"[\u4e00-\u9fff]|\w+", listed))
