"""Translates faults that are stored in English, such as why a file could not be read.

A language's `faults.json` has the sentences that an editor can act on. Any other sentence stays in English.
"""

import re

from flask import Flask
from markupsafe import Markup, escape

from deskbell import languages
from deskbell.web.admin import formats, language

VALUE = "%(value)s"
SENTENCE_BREAK = re.compile(r"(?<=\.) ")
GROUPED_NUMBER = re.compile(r"[0-9]{1,3}(,[0-9]{3}){1,4}")


def register(app: Flask) -> None:
    app.add_template_filter(translated_fault)


def translated_fault(text: str) -> Markup:
    if language.current() == "en":
        return escape(text)
    return Markup(" ").join(map(_translated_sentence, SENTENCE_BREAK.split(text)))


def _translated_sentence(sentence: str) -> str:
    translations: dict[str, str] = languages.texts(language.current(), "faults")
    if sentence in translations:
        return translations[sentence]
    for english, translation in translations.items():
        before, gap, after = english.partition(VALUE)
        if gap and sentence.startswith(before) and sentence.endswith(after):
            value = sentence.removeprefix(before).removesuffix(after)
            if GROUPED_NUMBER.fullmatch(value):
                value = formats.number(int(value.replace(",", "")))
            return translation.replace(VALUE, value)
    return Markup('<span lang="en">{}</span>').format(sentence)
