"""Excel workbooks, one table per sheet. GDAL's reader drops the time of day, so openpyxl reads them."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4
from xml.etree.ElementTree import ParseError  # nosec B405

from ...exceptions import InputError
from ...feedback import Feedback
from .blocks import encode_rows
from .delimited import TextFile, TextFormat, open_delimited
from .table import HeaderParser, Table

ROWS_PER_BATCH = 1000  # between checks for cancellation


def list_sheet_names(path: Path) -> list[str]:
    with _open_workbook(path) as workbook:
        return [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def open_sheet(
    path: Path, sheet_name: str, temp_directory: Path, parse_header: HeaderParser, feedback: Feedback
) -> Table:
    """Convert a sheet to a temporary text file with one line per row, and open that."""
    temp_path = temp_directory / f"{uuid4().hex}.tsv"
    with _open_workbook(path) as workbook, temp_path.open("wb") as file:
        sheet = workbook[sheet_name]
        expected_rows = sheet.max_row or 1
        sheet.reset_dimensions()  # some programs store a wrong size, which would hide rows
        rows = sheet.iter_rows(values_only=True)
        row_count = 0
        while batch := [list(map(_format_cell, row)) for row in islice(rows, ROWS_PER_BATCH)]:
            width = max(map(len, batch))
            file.write(encode_rows((row + [""] * (width - len(row)) for row in batch), "\t"))
            row_count += len(batch)
            feedback.set_progress(min(row_count / expected_rows, 1))
    text_file = TextFile.from_path(temp_path, f"{path.name}, sheet “{sheet_name}”")
    table = open_delimited(text_file, parse_header, TextFormat("utf-8", preferred_delimiter="\t"))
    captions = (sheet_name, table.captions[0], path.name)
    return replace(table, captions=captions, encodings=(), delimiter="", line_noun="row")


@contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            yield workbook
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise InputError(f"{path.name} is damaged, or locked by a password. Save it again.") from error


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}"
    if isinstance(cell, datetime):  # stored as a fraction of days, so 08:00 can be read as 07:59:59.999
        return (cell + timedelta(milliseconds=500)).isoformat(" ", "seconds")
    if isinstance(cell, float) and abs(cell) < 1e15:
        text = str(int(cell)) if cell.is_integer() else str(cell)
        return f"{text}0" if text[-4:-3] == "." else text  # 1.427 would be ambiguous as text
    return "" if cell is None else str(cell)
