"""Markdown, with `title` and `url` from its front matter."""

import html
import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from deskbell.knowledge.formats.outline import Outline
from deskbell.knowledge.formats.text import decode

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+) *\n((?:#.*\n|\n)*[\w-]+ *[:=].*\n(?:.*\n)*?)\1 *(?:\n|\Z)")
_FIELD = re.compile(r"""^(title|url) *[:=] *(["']?)(.*?)\2 *$""", re.IGNORECASE | re.MULTILINE)
_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)|</?[a-z][^<>]*>", re.IGNORECASE | re.DOTALL)
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")


def read(data: bytes) -> Outline:
    outline, text = Outline(), decode(data)
    if front := _FRONT_MATTER.match(text):
        fields = {name.lower(): value for name, _, value in _FIELD.findall(front[2])}
        outline.title, outline.url = fields.get("title", ""), fields.get("url")
        text = text[front.end() :]
    _add(SyntaxTreeNode(_PARSER.parse(text)), outline)
    return outline


def _add(node: SyntaxTreeNode, outline: Outline) -> None:
    match node.type:
        case "heading":
            outline.heading(int(node.tag[1]), _text(node))
        case "table":
            rows = [[_text(cell) for cell in row.children] for part in node.children for row in part.children]
            outline.table(rows, has_header=True)
        case "fence" | "code_block":
            outline.verbatim(node.content)
        case "paragraph" | "html_block":
            outline.paragraph(_text(node))
        case _:
            for child in node.children:
                _add(child, outline)


def _text(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text" | "code_inline":
            return node.content
        case "softbreak" | "hardbreak":
            return "\n"
        case "html_block" | "html_inline":
            return html.unescape(_MARKUP.sub(" ", node.content))
        case _:
            return "".join(map(_text, node.children))
