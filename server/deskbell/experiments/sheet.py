"""Reads an experiment's cases from a CSV file, in any of the ways that spreadsheets save one."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from deskbell.experiments.checks import KINDS
from deskbell.experiments.fields import Case, Turn, parse_check, refuse
from deskbell.experiments.text import json_in
from deskbell.themes.report import nearest, quote

OWN_COLUMNS = ("name", "message", *KINDS)
SEPARATORS = ",;\t|"
TITLE_ROWS = 20


def read_cases(file: Path, text: str, placeholders: Collection[str]) -> list[Case]:
    """Read one case from each row. A column holds a placeholder's value, a check, the case's name or a message."""
    known = {_key(name): name for name in (*OWN_COLUMNS, *placeholders)}
    separator, header_at = _find_header(file, text, known)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    cases = []
    try:
        header = next(islice(reader, header_at, None))
        columns = _columns(file, header, known, placeholders)
        for row in reader:
            if any(cell.strip() for cell in row) and row != header:
                cases.append(_case(columns, row, placeholders))
    except csv.Error as error:
        refuse(file, f"line {reader.line_num}", f"This is not valid CSV: {error}.", "Look for a stray quote above.")
    except ValueError as error:
        refuse(file, f"line {reader.line_num}", str(error), "")
    return cases or refuse(file, "", "There is no case.", "Add a row under the header.")


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _find_header(file: Path, text: str, known: Collection[str]) -> tuple[str, int]:
    """Find the separator and the row that give the most known columns. This skips a title above the header."""
    best, found = (0, 0), None
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for position, row in enumerate(islice(rows, TITLE_ROWS)):
                score = (len({_key(cell) for cell in row} & set(known)), len(row))
                if score[0] and score > best:
                    best, found = score, (separator, position)
    return found or refuse(file, "", "No row names the columns.", f"Add a header with some of: {', '.join(known)}.")


def _columns(file: Path, header: list[str], known: dict[str, str], placeholders: Collection[str]) -> list[str]:
    columns = [cell if cell in placeholders else known.get(_key(cell), cell.strip()) for cell in header]
    for column in filter(None, columns):
        if columns.count(column) > 1 and column not in (*KINDS, "message"):
            refuse(file, "header", f"The column {quote(column)} appears twice.", "Keep one.")
        # Other columns may hold notes, but a misspelt one would silently drop a check or a value.
        near = nearest(column, known.values(), cutoff=0.8)
        if near and _key(column) not in known and not (near in placeholders and near in columns):
            refuse(file, "header", f"The column {quote(column)} is unknown.", f"Did you mean {quote(near)}?")
    return columns


def _case(columns: list[str], row: list[str], placeholders: Collection[str]) -> Case:
    if any(cell.strip() for cell in row[len(columns) :]):
        raise ValueError("This row has more cells than the header. Put quotes around text that holds the separator.")
    texts = (cell.strip().replace("\r\n", "\n") for cell in row)
    cells = [(column, text) for column, text in zip(columns, texts, strict=False) if column and text]
    checks = [
        parse_check({column: _expected(column, text)})
        for column, text in cells
        if column in KINDS and column not in placeholders
    ]
    turns = [Turn(message=text) for column, text in cells if column == "message" and column not in placeholders]
    values = dict(cells)
    inputs = [column for column in columns if column in (*placeholders, "message")]
    if inputs and values.keys().isdisjoint(inputs):
        raise ValueError(f"This row has no {' or '.join(map(quote, inputs))}. Fill that in, or remove the row.")
    return Case.model_construct(name=values.get("name"), template_values=values, turns=turns, checks=checks)


def _expected(kind: str, text: str) -> object:
    """Read a check's cell as text, or as JSON if that kind of check takes something other than text."""
    if not isinstance(KINDS[kind].example, str):
        with suppress(ValueError):
            return json_in(text)
    return text
