"""Parses files of records: JSON Lines, CSV and TSV."""

import csv
import io
from typing import Any

from bot.domain.errors import UnreadableError
from bot.parsing.documents import decode_text
from bot.parsing.json_parser import parse_json


def load_json_lines(path: str, content: bytes) -> list[Any]:
    records = []
    for line_number, line in enumerate(decode_text(path, content).split("\n"), start=1):
        try:
            if line.strip():
                records.append(parse_json(path, line))
        except UnreadableError as error:
            raise UnreadableError(path, error.cause, line_number) from None
    return records


def load_table(path: str, content: bytes) -> list[dict[str, str]]:
    """Return the rows of `content` by column name. A title in a single cell may precede the header."""
    text = decode_text(path, content)
    first_lines = text.split("\n", 5)[:5]
    delimiter = max(",;\t", key=lambda candidate: _count_lines_with(candidate, first_lines))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        numbered_rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise UnreadableError(path, f"is not valid CSV: {error}", reader.line_num) from None
    max_width = max((len(row) for _, row in numbered_rows), default=0)
    header: list[str] = []
    records = []
    for line, row in numbered_rows:
        if not header:
            is_title = sum(map(bool, row)) == 1 and max_width > 1
            header = [] if is_title else _read_header(path, line, row)
        elif any(row[len(header) :]):
            raise UnreadableError(path, "has more values than the header; put a value with a comma in quotes", line)
        elif row != header:
            records.append({name: value for name, value in zip(header, row, strict=False) if name})
    return records


def _count_lines_with(delimiter: str, lines: list[str]) -> int:
    return sum(delimiter in line for line in lines)


def _read_header(path: str, line: int, row: list[str]) -> list[str]:
    names = [name.strip() for name in row]
    if len(set(filter(None, names))) < sum(map(bool, names)):
        raise UnreadableError(path, "has a duplicate column name", line)
    return names
