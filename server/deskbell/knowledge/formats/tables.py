"""Writes a table so that each value keeps its row and column, wherever a passage begins.

Under a header, each row repeats its labels: `Course: Yoga | Wednesday: 18:00`. Where the first row may be data, the
table stays a Markdown table, whose first row the splitter repeats.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

MOST_TITLE_ROWS = 10
ROWS_COMPARED = 20
_DIGIT = re.compile(r"\d")
_LABEL = re.compile(r"\D*[^\W\d]\D*")


class Row(NamedTuple):
    cells: list[str]  # a merged cell stands in each of its places
    is_header: bool = False  # by the document's own markup

    @property
    def values(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.cells)))


def as_markdown(rows: Sequence[Row]) -> str:
    return "\n\n".join(block for table in _separate(rows) for block in _blocks(table) if block)


def _separate(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Split a sheet at the empty rows after which a table with another header begins."""
    table: list[Row] = []
    for number, row in enumerate(rows):
        if row.values:
            table.append(row)
        elif table and number + 1 < len(rows) and rows[number + 1].values:
            following = [each for each in rows[number + 1 : number + ROWS_COMPARED] if each.values]
            start = _title_rows(following)
            if _has_numbers(table[-ROWS_COMPARED:]) and looks_like_header(_trimmed(following[start:]), least=2):
                yield table
                table = []
    if table:
        yield table


def _blocks(rows: list[Row]) -> Iterator[str]:
    start = _title_rows(rows)
    yield from (" | ".join(row.values) for row in rows[:start])
    rows = _trimmed(rows[start:])
    if len(rows) == 1 or len(rows[0].cells) == 1:
        yield "\n".join(" | ".join(row.values) for row in rows)
    elif rows[0].is_header and not all(row.is_header for row in rows):
        yield from _labelled(rows)
    elif _looks_like_two_headers(rows):
        yield from _labelled([Row(row.cells, is_header=number < 2) for number, row in enumerate(rows)])
    elif looks_like_header(rows):
        yield from _labelled([Row(rows[0].cells, True), *(Row(row.cells) for row in rows[1:])])
    else:
        first, *others = ([cell.replace("|", "\\|") for cell in row.cells] for row in rows)
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in (first, ["---"] * len(first), *others))


def _title_rows(rows: Sequence[Row]) -> int:
    """Count the rows above the table proper, such as a title and the date of an export."""
    top = rows[:MOST_TITLE_ROWS]
    widest = max(len(row.values) for row in top)
    for number, row in enumerate(top):
        is_title = len(row.values) == 1 and (row.cells[0] or not row.is_header)
        filled = sum(map(bool, row.cells))
        if not is_title and (row.is_header or filled * 2 > widest):
            below = rows[number + 1 : number + ROWS_COMPARED]
            is_above_header = below and filled < len(below[0].values) and looks_like_header(_trimmed(below))
            if row.is_header or not is_above_header or len(row.values) < filled:
                return number
    return 0


def _trimmed(rows: Sequence[Row]) -> list[Row]:
    """Give all rows the same columns, without those that are empty throughout."""
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    return [Row([row.cells[n] if n < len(row.cells) else "" for n in used], row.is_header) for row in rows]


def _has_numbers(rows: Sequence[Row]) -> bool:
    return any(_DIGIT.search(cell) for row in rows for cell in row.cells[1:])


def looks_like_header(rows: Sequence[Row], least: int = 3) -> bool:
    """Tell whether distinct words stand above numbers or gaps. `Monday | closed` above `Tuesday | 9–17` may be data."""
    labels, below = rows[0].cells, rows[1:ROWS_COMPARED]
    if len(labels) < least or len(set(labels)) < len(labels) or not all(map(_LABEL.fullmatch, labels[1:])):
        return False
    if any(cell == label for row in below for cell, label in zip(row.cells, labels, strict=True) if cell):
        return False
    return not _DIGIT.search(labels[0]) and (_has_numbers(below) or any("" in row.cells for row in below))


def _looks_like_two_headers(rows: Sequence[Row]) -> bool:
    """Tell whether merged cells in the first row group the labels in the second."""
    joined = Row([" ".join(Row(list(pair)).values) for pair in zip(rows[0].cells, rows[1].cells, strict=True)])
    is_merged = any(left == right != "" for left, right in pairwise(rows[0].cells))
    return (
        is_merged and not any(map(_DIGIT.search, rows[1].cells)) and looks_like_header([joined, *rows[2:ROWS_COMPARED]])
    )


def _labelled(rows: list[Row]) -> Iterator[str]:
    header, lines, group = list[Row](), list[str](), ""
    labels: list[str] = []
    for number, row in enumerate(rows):
        if number and len(row.values) == 1 and all(row.cells):  # across the table, it heads the rows below
            yield "\n".join(lines)
            group, lines = row.values[0], []
            if len(group) > 60 or number == len(rows) - 1 or len(rows[number + 1].values) == 1:
                yield group
                group = ""
        elif row.is_header and number < len(rows) - 1:
            header = [*header, row] if number and rows[number - 1].is_header else [row]
            columns = zip(*(each.cells for each in header), strict=True)
            labels = [" ".join(Row(list(column)).values).rstrip(":") for column in columns]
        else:
            cells = (
                f"{label}: {cell}" if label else cell for label, cell in zip(labels, row.cells, strict=True) if cell
            )
            lines.append(" | ".join(dict.fromkeys(filter(None, (group, *cells)))))
    yield "\n".join(lines)
