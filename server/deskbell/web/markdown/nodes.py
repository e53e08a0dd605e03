"""Turns the parser's tokens into nodes. A node is a string, or {tag, children} with perhaps href, start or align."""

import re
import time

from markdown_it.token import Token

from deskbell.records import Json
from deskbell.web.markdown.parser import parse

Node = str | Json

MAX_CHARACTERS = 100_000  # longer text is shown as it is
# The time to parse depends on the number of markup characters. A full answer with a long table has about half of this
# limit.
MAX_MARKS = 3000
MARKS = "|*_`[]<>&\\~@#\n\r"
SLOW_MARKS = 600
MAX_INLINE_DEPTH = 8
SAFE_LINK = re.compile(r"https?://[^/]|mailto:|tel:|/(?!/)", re.IGNORECASE)
CITATION_MARK = re.compile(r" ?【[^【】†]{0,20}†[^【】]{0,200}】")  # as OpenAI's file search leaves them
CELL_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)  # a table cell has no other way to break a line


def render(text: str) -> list[Node]:
    if len(text) > MAX_CHARACTERS or (marks := count_marks(text)) > MAX_MARKS:
        return [_element("pre", [text])]
    if marks > SLOW_MARKS:
        time.sleep(0.001)  # a transcript may have hundreds of these, and other streams get a turn between them
    return to_nodes(parse(text))


def count_marks(text: str) -> int:
    """Count the characters that can become a node. A table's short rows get padded, so each counts as the widest."""
    cells = columns = 0
    if "|" in text:
        for line in text.splitlines():
            columns = max(columns, line.count("|")) if line.strip() else 0
            cells += columns - line.count("|")
    return cells + sum(map(text.count, MARKS)) + text.count("://") * 5


def to_nodes(tokens: list[Token]) -> list[Node]:
    stack = [_element("root", [])]
    for token in tokens:
        if token.nesting == 1:
            stack.append(_open_block(token))
        elif token.nesting == -1:
            finished = _close_block(stack.pop())
            stack[-1]["children"] += finished
        elif token.type == "inline":
            stack[-1]["children"] += _inline(token.children or [], in_cell=stack[-1]["tag"] in ("th", "td"))
        elif token.type == "hr":
            stack[-1]["children"].append(_element("hr", []))
        else:
            code = token.content.removesuffix("\n")
            stack[-1]["children"].append(_element("pre", [code] if code else []))
    nodes: list[Node] = stack[0]["children"]
    return nodes


def _element(tag: str, children: list[Node]) -> Json:
    return {"tag": tag, "children": children}


def _open_block(token: Token) -> Json:
    # All headings get one level, so that an answer cannot change the outline of the page around it.
    node = _element("h3" if token.type == "heading_open" else token.tag, [])
    if token.tag == "li" and token.info:
        node["marker"] = token.info + token.markup
    if style := token.attrs.get("style"):
        node["align"] = str(style).removeprefix("text-align:")
    return node


def _close_block(node: Json) -> list[Node]:
    if node["tag"] == "ol":
        return _numbered(node)
    if node["tag"] == "th" and not node["children"]:
        node["tag"] = "td"
    return [] if node["tag"] == "h3" and not node["children"] else [node]


def _numbered(node: Json) -> list[Node]:
    """Keep an ordered list only if its numbers count up. Dates such as 3. Oktober and 17. Oktober stay text."""
    items = node["children"]
    markers = [item.pop("marker") for item in items]
    numbers = [int(marker[:-1]) for marker in markers]
    start = numbers[0]
    if numbers == list(range(start, start + len(items))) and (start == 1 or len(items) > 1):
        return [node if start == 1 else node | {"start": start}]
    blocks: list[Node] = []
    for marker, item in zip(markers, items, strict=True):
        inner = item["children"]
        if inner and inner[0]["tag"] == "p":
            first = _element("p", [marker + " "])
            for child in inner.pop(0)["children"]:
                _append(first["children"], child)
            blocks += [first, *inner]
        else:
            blocks += [_element("p", [marker]), *inner]
    return blocks


def _inline(tokens: list[Token], in_cell: bool) -> list[Node]:
    nodes: list[Node] = []
    stack = [nodes]
    links_open = 0
    for token in tokens:
        links_open += token.nesting if token.tag == "a" else 0
        if token.nesting == -1:
            stack.pop()
        elif token.nesting == 1:
            node = _open_inline(token) if len(stack) <= MAX_INLINE_DEPTH else None
            if node:
                stack[-1].append(node)
            stack.append(node["children"] if node else stack[-1])
        elif token.type in ("softbreak", "hardbreak"):
            stack[-1].append(_element("br", []))
        elif token.type == "code_inline":
            stack[-1].append(_element("code", [token.content]))
        elif token.type == "image":
            _append(stack[-1], _image(token, inside_link=links_open > 0))
        else:
            text = CITATION_MARK.sub("", token.content)
            first, *others = CELL_BREAK.split(text) if in_cell else [text]
            _append(stack[-1], first)
            for line in others:
                stack[-1].append(_element("br", []))
                _append(stack[-1], line)
    return nodes


def _open_inline(token: Token) -> Json | None:
    if token.tag != "a":
        return _element(token.tag, [])
    href = str(token.attrs["href"])
    return _element("a", []) | {"href": href} if SAFE_LINK.match(href) else None


def _image(token: Token, inside_link: bool) -> Node:
    """Turn an image into a link, since loading it would send whatever its address holds to its server."""
    href = str(token.attrs["src"])
    if inside_link or not SAFE_LINK.match(href):
        return token.content
    return _element("a", [token.content or href]) | {"href": href}


def _append(nodes: list[Node], node: Node) -> None:
    if isinstance(node, str) and nodes and isinstance(nodes[-1], str):
        nodes[-1] += node
    elif node:
        nodes.append(node)
