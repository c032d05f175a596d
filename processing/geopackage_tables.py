"""Replacing tables of an existing GeoPackage in one database transaction, which keeps its other tables.

This is SQL and not GDAL, because GDAL carries on writing after SQLite has rolled back for a full disk.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from osgeo import gdal

from ..core.exceptions import InputError
from ..core.feedback import Feedback
from ..core.utils.sql import quote_identifier

STYLE_TABLE = "layer_styles"
CRS_TABLE = "gpkg_spatial_ref_sys"
# The tables that describe another table, by its `table_name`.
REGISTRY_TABLES = (
    "gpkg_contents",
    "gpkg_geometry_columns",
    "gpkg_ogr_contents",
    "gpkg_extensions",
    "gpkg_data_columns",
)
ORDERED_REGISTRY_TABLES = ("gpkg_contents", "gpkg_geometry_columns")
# The system tables of SpatiaLite that GDAL does not mark as private.
SPATIALITE_TABLE_PATTERN = r"idx_.+|KNN2?|data_licenses|\w+_geometry_columns"
MIN_CUSTOM_SRS_ID = 100_000


def is_geopackage(path: Path) -> bool:
    """Whether `path` is an existing GeoPackage, judged by its header, so also while it is locked."""
    return path.is_file() and gdal.IdentifyDriverEx(str(path), allowed_drivers=["GPKG"]) is not None


def list_tables(path: Path) -> list[str]:
    """Return the names of the vector tables or sheets of a file, or nothing if GDAL cannot open it."""
    is_sqlite = path.suffix.lower() == ".sqlite"
    options = ["LIST_ALL_TABLES=YES"] if is_sqlite else []  # GDAL would omit those without geometry
    with (
        gdal.ExceptionMgr(),
        suppress(RuntimeError),
        gdal.OpenEx(str(path), gdal.OF_VECTOR, open_options=options) as dataset,
    ):
        indexes = range(dataset.GetLayerCount())
        names = [dataset.GetLayer(index).GetName() for index in indexes if not dataset.IsLayerPrivate(index)]
        if is_sqlite:
            names = [name for name in names if not re.fullmatch(SPATIALITE_TABLE_PATTERN, name)]
        return [name for name in names if name != STYLE_TABLE]
    return []


@contextmanager
def replace_tables(path: Path, sources: list[Path], feedback: Feedback) -> Iterator[Callable[[], None]]:
    """Copy the one table of each GeoPackage in `sources`, with its style, into the GeoPackage at `path`.

    Yields the function that commits. Unless it is called, the file is left as it was.
    """

    def commit() -> None:
        with _translate_sqlite_errors(path):
            database.execute("COMMIT")

    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        with _translate_sqlite_errors(path):
            for index, source in enumerate(sources):
                database.execute(f"ATTACH ? AS source{index}", [str(source)])
            database.execute("BEGIN IMMEDIATE")
            for index in range(len(sources)):
                _copy_table(database, f"source{index}", feedback)
        yield commit


def _copy_table(database: sqlite3.Connection, source: str, feedback: Feedback) -> None:
    contents = _format_sql("SELECT table_name FROM {}.gpkg_contents WHERE table_name != ?", source)
    (table,) = database.execute(contents, [STYLE_TABLE]).fetchone()
    row_ids = _drop_table(database, table)
    _create_table(database, source, table, feedback)
    for (name,) in database.execute(
        _format_sql(
            "SELECT 'rtree_' || table_name || '_' || column_name FROM {}.gpkg_geometry_columns", source
        )
    ).fetchall():
        if _has_table(database, source, name):
            _create_table(database, source, name, feedback)
    _register_table(database, source, table)
    # GDAL lists tables in this order, and a path without a table name opens the first.
    for registry, row_id in row_ids.items():
        update = _format_sql("UPDATE main.{} SET rowid = ? WHERE table_name = ?", registry)
        database.execute(update, [row_id, table])
    _copy_crs(database, source, table)
    _copy_triggers(database, source, table)  # last, because they call functions that only GDAL defines
    if not _has_table(database, source, STYLE_TABLE):
        return
    if _has_table(database, "main", STYLE_TABLE):
        _replace_style(database, source, table)
    else:
        _create_table(database, source, STYLE_TABLE, feedback)
        _register_table(database, source, STYLE_TABLE)
        _copy_triggers(database, source, STYLE_TABLE)


def _drop_table(database: sqlite3.Connection, table: str) -> dict[str, int]:
    """Drop `table` if it exists, and return the row id that it had in each of `ORDERED_REGISTRY_TABLES`."""
    where_table = "WHERE lower(table_name) = lower(?)"
    row_ids = {}
    for (data_type,) in database.execute(f"SELECT data_type FROM main.gpkg_contents {where_table}", [table]):  # nosec B608
        if data_type not in ("features", "attributes", "aspatial"):
            raise InputError(f"The GeoPackage's table “{table}” holds a raster. Choose another table name.")
    views = "SELECT 1 FROM main.sqlite_master WHERE type = 'view' AND lower(name) = lower(?)"
    if database.execute(views, [table]).fetchall():
        raise InputError(f"The GeoPackage has a view called “{table}”. Choose another table name.")
    if _has_table(database, "main", "gpkg_geometry_columns"):
        geometry_columns = f"SELECT column_name FROM main.gpkg_geometry_columns {where_table}"  # nosec B608
        for (column,) in database.execute(geometry_columns, [table]).fetchall():
            database.execute(_format_sql("DROP TABLE IF EXISTS main.{}", f"rtree_{table}_{column}"))
    database.execute(_format_sql("DROP TABLE IF EXISTS main.{}", table))
    for registry in (*REGISTRY_TABLES, "gpkg_metadata_reference"):
        if not _has_table(database, "main", registry):
            continue
        if registry in ORDERED_REGISTRY_TABLES:
            query = _format_sql("SELECT rowid FROM main.{} " + where_table, registry)  # nosec B608
            for (row_id,) in database.execute(query, [table]).fetchall():
                row_ids[registry] = row_id
        database.execute(_format_sql("DELETE FROM main.{} " + where_table, registry), [table])  # nosec B608
    return row_ids


def _create_table(database: sqlite3.Connection, source: str, table: str, feedback: Feedback) -> None:
    _copy_definition(database, source, table)
    feedback.check_cancelled()
    # SQLite copies a whole table into an empty one without decoding it, at millions of rows a second.
    database.execute(_format_sql("INSERT INTO main.{1} SELECT * FROM {0}.{1}", source, table))


def _copy_definition(database: sqlite3.Connection, source: str, table: str) -> None:
    query = _format_sql("SELECT sql FROM {}.sqlite_master WHERE name = ?", source)
    database.execute(database.execute(query, [table]).fetchone()[0])


def _copy_triggers(database: sqlite3.Connection, source: str, table: str) -> None:
    query = _format_sql("SELECT sql FROM {}.sqlite_master WHERE type = 'trigger' AND tbl_name = ?", source)
    for (definition,) in database.execute(query, [table]).fetchall():
        database.execute(definition)


def _register_table(database: sqlite3.Connection, source: str, table: str) -> None:
    for registry in REGISTRY_TABLES:
        if not _has_table(database, source, registry):
            continue
        if not _has_table(database, "main", registry):
            _copy_definition(database, source, registry)
        for row in _select_rows(database, source, registry, "table_name", table):
            try:
                _insert_row(database, registry, row)
            except sqlite3.IntegrityError:
                # An older GeoPackage requires each field alias to be unique in the whole file.
                if registry != "gpkg_data_columns":
                    raise


def _copy_crs(database: sqlite3.Connection, source: str, table: str) -> None:
    """Add the table's CRS, under a new id if the file already uses its id for a different one."""
    for geometry in _select_rows(database, source, "gpkg_geometry_columns", "table_name", table):
        (crs,) = _select_rows(database, source, CRS_TABLE, "srs_id", geometry["srs_id"])
        crs.setdefault("definition_12_063", "undefined")  # required where the file has the WKT2 extension
        occupants = _select_rows(database, "main", CRS_TABLE, "srs_id", crs["srs_id"])
        if not occupants:
            _insert_row(database, CRS_TABLE, crs)
            return
        keys = ["organization", "organization_coordsys_id"]
        if crs["organization"].upper() == "NONE":
            keys.append("definition")
        if all(occupants[0][key] == crs[key] for key in keys):
            return
        (max_id,) = database.execute("SELECT max(srs_id) FROM main.gpkg_spatial_ref_sys").fetchone()
        srs_id = max(max_id + 1, MIN_CUSTOM_SRS_ID)
        _insert_row(database, CRS_TABLE, crs | {"srs_id": srs_id})
        for registry in ("gpkg_contents", "gpkg_geometry_columns"):
            update = _format_sql("UPDATE main.{} SET srs_id = ? WHERE table_name = ?", registry)
            database.execute(update, [srs_id, table])
        # Bytes 5 to 8 of each geometry repeat the id.
        update = "UPDATE main.{0} SET {1} = CAST(substr({1}, 1, 4) || ? || substr({1}, 9) AS BLOB)"
        database.execute(_format_sql(update, table, geometry["column_name"]), [srs_id.to_bytes(4, "little")])


def _replace_style(database: sqlite3.Connection, source: str, table: str) -> None:
    """Make the new style the table's default. Styles that the user saved under other names are kept."""
    (style,) = _select_rows(database, source, STYLE_TABLE, "f_table_name", table)
    database.execute(
        "DELETE FROM main.layer_styles WHERE f_table_name = ? AND styleName = ?", [table, style["styleName"]]
    )
    database.execute("UPDATE main.layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", [table])
    _insert_row(database, STYLE_TABLE, style | {"id": None})


def _select_rows(
    database: sqlite3.Connection, schema: str, table: str, column: str, value: object
) -> list[dict[str, Any]]:
    cursor = database.execute(_format_sql("SELECT * FROM {}.{} WHERE {} = ?", schema, table, column), [value])
    names = [name for name, *_ in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def _insert_row(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    """Insert those values of `row` that the table has a column for."""
    columns = database.execute("SELECT name FROM pragma_table_info(?, 'main')", [table]).fetchall()
    names = [name for (name,) in columns if name in row]
    template = (
        f"INSERT INTO main.{{}} ({', '.join(['{}'] * len(names))}) VALUES ({', '.join('?' * len(names))})"  # nosec B608
    )
    database.execute(_format_sql(template, table, *names), [row[name] for name in names])


def _has_table(database: sqlite3.Connection, schema: str, table: str) -> bool:
    return database.execute("SELECT 1 FROM pragma_table_info(?, ?)", [table, schema]).fetchall() != []


def _format_sql(template: str, *identifiers: str) -> str:
    return template.format(*map(quote_identifier, identifiers))


@contextmanager
def _translate_sqlite_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot write {path}: {error}. Check that the disk has room and that no one is editing the file."
        ) from error
