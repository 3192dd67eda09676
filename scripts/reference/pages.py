"""Finding the generated tables of a page. Each follows a comment such as <!-- table: keys X -->."""

import re
from collections.abc import Iterable

from .tables import TABLES, Meanings

_TABLE = re.compile(r"^(<!-- table: (\w+) ?(\S*) -->\n)((?:\|.*\n)*)", re.MULTILINE)


def refreshed(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        marker, kind, subject, old = found.groups()
        header, *rows = TABLES[kind](subject, _written_meanings(old))
        return marker + _row(header) + "|---" * len(header) + "|\n" + "".join(map(_row, rows))

    return _TABLE.sub(table, page)


def meanings(pages: Iterable[str]) -> dict[str, Meanings]:
    """For each class that has a table, what the pages say about its fields."""
    tables = (found.groups() for page in pages for found in _TABLE.finditer(page))
    return {
        subject.partition(":")[2]: _written_meanings(rows)
        for _, kind, subject, rows in tables
        if kind in ("keys", "fields")
    }


def _written_meanings(table: str) -> Meanings:
    rows = [line[2:-2].split(" | ") for line in table.splitlines()[2:]]
    return {re.split(r"[`(]", cells[0])[1]: cells[-1] for cells in rows}


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
