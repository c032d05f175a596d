"""The files that a path, a directory or a pattern refers to. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePath

from ...exceptions import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".psv")
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
READABLE_SUFFIXES = (*TEXT_SUFFIXES, ".gz", ".zip", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
# Formats that can hold tables but cannot be read. In a directory they are an error, not skipped.
UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".7z", ".rar", ".bz2", ".xz", ".zst", ".tar", ".tgz", ".orc")
# Documents, images, code and map layers, which are listed in the log and not opened.
NON_TABLE_SUFFIXES = (
    *(".md", ".pdf", ".doc", ".docx", ".html", ".htm", ".png", ".jpg", ".svg", ".py", ".r", ".ipynb", ".log"),
    *(".json", ".xml", ".geojson", ".gpkg", ".gpkg-wal", ".gpkg-shm", ".shp", ".shx", ".dbf", ".prj", ".cpg"),
    *(".qgz", ".qgs", ".qml", ".qmd", ".csvt", ".model3", ".ini", ".db"),
)


@dataclass(frozen=True)
class Sheet:
    """One sheet of a workbook."""

    path: Path
    name: str


def list_files(path: Path) -> list[Path]:
    """Return the file itself, the files that match a pattern, or all visible files below a directory."""
    if path.is_file():
        return [path]
    if (path / "_delta_log").is_dir():
        raise InputError(
            f"{path.name} is a Delta table, whose files include deleted rows. Export it as plain Parquet."
        )
    if path.is_dir():
        entries = [file for file in path.rglob("*") if not is_hidden(file.relative_to(path))]
    elif "*" in path.name:
        entries = [file for file in path.parent.glob(path.name) if not is_hidden(PurePath(file.name))]
    else:
        raise InputError(f"There is no file or folder at {path}.")
    files = sorted(filter(Path.is_file, entries))
    if not any(map(may_be_table, files)):
        raise InputError(f"{path} has no CSV, Parquet or Excel file. Choose the folder with the fare tables.")
    return files


def may_be_table(path: PurePath) -> bool:
    return path.suffix.lower() not in NON_TABLE_SUFFIXES


def is_hidden(relative_path: PurePath) -> bool:
    """Test for Spark's `_temporary`, the lock file of an open workbook, or macOS metadata."""
    *directories, name = relative_path.parts
    is_marker = name.startswith("_") and PurePath(name).suffix.lower() not in READABLE_SUFFIXES
    return is_marker or name.startswith((".", "~$")) or any(d.startswith((".", "_")) for d in directories)
