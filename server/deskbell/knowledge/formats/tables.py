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
LONGEST_GROUP = 60
_DIGIT = re.compile(r"\d")
_WEEKDAY = re.compile(
    r"(?i)(?:mon?|tues?|wed|thu|thurs|fri?|sat?|sun|di|mi|do|so)\b"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch"
)
_LABEL = re.compile(r"\D*[^\W\d]\D*")


class Row(NamedTuple):
    cells: list[str]  # a merged cell stands in each of its places
    is_header: bool = False  # by the document's own markup
    is_one_cell: bool = False

    @property
    def values(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.cells)))


def as_markdown(rows: Sequence[Row]) -> str:
    return "\n\n".join(
        block for table, is_in_doubt in _separate(rows) for block in _blocks(table, is_in_doubt) if block
    )


def _separate(rows: Sequence[Row]) -> Iterator[tuple[list[Row], bool]]:
    """Split a sheet into tables at empty rows. Yield each with whether it is doubtful which row is its header."""
    table, is_in_doubt = list[Row](), False
    for number, row in enumerate(rows):
        if row.values:
            table.append(row)
        elif table and number + 1 < len(rows) and rows[number + 1].values:
            following = [each for each in rows[number + 1 : number + ROWS_COMPARED] if each.values]
            below, above = following[_title_rows(following) :], table[-ROWS_COMPARED:]
            if not _has_numbers(above) or not looks_like_header(_trimmed(below), least=2):
                continue
            if (
                below[0].is_header
                or len(below) < len(following)
                or _columns(below[:1]) != _columns([*table[:3], *above])
            ):
                yield table, is_in_doubt
                table, is_in_doubt = [], False
            else:  # another header over the same columns, or a row of words
                is_in_doubt = True
    if table:
        yield table, is_in_doubt


def _columns(rows: Sequence[Row]) -> list[int]:
    return sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})


def _blocks(rows: list[Row], is_in_doubt: bool) -> Iterator[str]:
    start = _title_rows(rows)
    yield from (" | ".join(row.values) for row in rows[:start])
    rows = _trimmed(rows[start:])
    if len(rows) == 1 or len(rows[0].cells) == 1:
        yield "\n".join(" | ".join(row.values) for row in rows)
    elif is_in_doubt:
        yield _unlabelled(rows)
    elif rows[0].is_header and not all(row.is_header for row in rows):
        yield from _labelled(rows)
    elif _looks_like_two_headers(rows):
        yield from _labelled([row._replace(is_header=number < 2) for number, row in enumerate(rows)])
    elif looks_like_header(rows):
        yield from _labelled([row._replace(is_header=number == 0) for number, row in enumerate(rows)])
    else:
        yield _unlabelled(rows)


def _unlabelled(rows: list[Row]) -> str:
    first, *others = ([cell.replace("|", "\\|") for cell in row.cells] for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (first, ["---"] * len(first), *others))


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
    used = _columns(rows)
    return [row._replace(cells=[row.cells[n] if n < len(row.cells) else "" for n in used]) for row in rows]


def _has_numbers(rows: Sequence[Row]) -> bool:
    return any(_DIGIT.search(cell) for row in rows for cell in row.cells[1:])


def looks_like_header(rows: Sequence[Row], least: int = 3) -> bool:
    """Tell whether distinct words stand above numbers or gaps. `Monday | closed` above `Tuesday | 9–17` may be data."""
    labels, below = rows[0].cells, rows[1:ROWS_COMPARED]
    if len(labels) < least or len(set(labels)) < len(labels) or not all(map(_LABEL.fullmatch, labels[1:])):
        return False
    if any(cell == label for row in below for cell, label in zip(row.cells, labels, strict=True) if cell):
        return False
    if labels[0][:1].isupper() and all(label[0].islower() for label in labels[1:]):  # Sauna | closed | on request
        return False
    if _WEEKDAY.match(labels[0]) and not _WEEKDAY.match(labels[1]):
        return False
    return not _DIGIT.search(labels[0]) and (_has_numbers(below) or any("" in row.cells for row in below))


def _looks_like_two_headers(rows: Sequence[Row]) -> bool:
    """Tell whether merged cells in the first row group the labels in the second."""
    top, second = rows[0].cells, rows[1].cells
    if len(rows) < 3 or not any(left == right != "" for left, right in pairwise(top)):
        return False
    joined = Row([" ".join(Row(list(pair)).values) for pair in zip(top, second, strict=True)])
    is_row_unnamed = second[0] in ("", top[0])
    return is_row_unnamed or (not _has_numbers(rows[1:2]) and looks_like_header([joined, *rows[2:ROWS_COMPARED]]))


def _labelled(rows: list[Row]) -> Iterator[str]:
    """Write each data row as `label: value` pairs, with the labels of the header above it."""
    header, labels, lines = list[Row](), list[str](), list[str]()
    group, has_groups = "", False
    for number, row in enumerate(rows):
        is_last = number == len(rows) - 1
        if number and row.is_one_cell and len(row.values) == 1 and all(row.cells):
            # A cell across the table heads the rows below it, or is a note on the row above: "Cancelled".
            has_groups = has_groups or (not lines and not row.is_header)
            is_group = (row.is_header or has_groups) and len(row.values[0]) <= LONGEST_GROUP
            if is_group and not is_last and not rows[number + 1].is_one_cell:
                group = row.values[0]
            else:
                lines.append(row.values[0])
        elif row.is_header and not is_last:
            header = [*header, row] if number and rows[number - 1].is_header else [row]
            columns = zip(*(each.cells for each in header), strict=True)
            labels = [" ".join(Row(list(column)).values).rstrip(":") for column in columns]
        else:
            pairs = zip(labels, row.cells, strict=True)
            cells = (f"{label}: {cell}" if label else cell for label, cell in pairs if cell)
            lines.append(" | ".join(filter(None, (group, *cells))))
    yield "\n".join(lines)
