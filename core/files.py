"""Temporary directories that a killed process cannot leak, and all-or-nothing replacement of files."""

from __future__ import annotations

import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from .exceptions import InputError

TEMP_PREFIX = ".tapatlas-"
SHAPEFILE_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".qpj", ".sbn", ".sbx")
# By the suffix of the main file. A stale sidecar would give the new file the old fields or index.
SIDECAR_SUFFIXES = {
    ".csv": (".csvt",),
    ".gml": (".xsd", ".gfs"),
    ".mif": (".mid",),
    ".tab": (".dat", ".map", ".id", ".ind"),
}
PROBE_BYTES = 65_536
RENAME_RETRY_SECONDS = (0.1, 0.2, 0.4, 0.8)
IS_WINDOWS = os.name == "nt"

# The entries of a temporary directory.
_LOCK, _CONTENT, _BACKUP, _OBSOLETE = "lock", "content", "backup", "obsolete"
_LOCK_APPLICATION_ID = 0x54617041


@contextmanager
def create_temp_directory(parent: Path | None = None, *, private: bool = True) -> Iterator[Path]:
    """Yield an empty directory under `parent`, by default the system's temporary directory.

    It is deleted on exit. If the process is killed, the next call with the same `parent` deletes it.
    """
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned_directories(parent)
    root = parent / f"{TEMP_PREFIX}{secrets.token_hex(4)}"
    # On Windows, mode 0o700 sets an owner-only access list that a file keeps after it is moved out.
    root.mkdir(0o700 if private or not IS_WINDOWS else 0o777)
    try:
        # SQLite provides a portable lock that the operating system releases when the process dies.
        with closing(sqlite3.connect(root / _LOCK, check_same_thread=False)) as lock:
            # Without a working lock, the directory is never taken for abandoned.
            with suppress(sqlite3.OperationalError):
                lock.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    f"PRAGMA application_id = {_LOCK_APPLICATION_ID}"
                )
            (root / _CONTENT).mkdir()
            yield root / _CONTENT
    finally:
        _remove_temp_directory(root)


def _remove_abandoned_directories(parent: Path) -> None:
    for root in parent.glob(f"{TEMP_PREFIX}*"):
        with suppress(sqlite3.Error, OSError):  # in use, or another user's
            if root.is_symlink() or not (root / _LOCK).is_file():
                continue
            with closing(sqlite3.connect(root / _LOCK, timeout=0)) as lock:
                (application_id,) = lock.execute("PRAGMA application_id").fetchone()
            if application_id == _LOCK_APPLICATION_ID:
                _remove_temp_directory(root)


def _remove_temp_directory(root: Path) -> None:
    """Delete `root`, after restoring any file that an interrupted commit had moved into it."""
    for backup in (root / _BACKUP).glob("*"):
        if not (root.parent / backup.name).exists():
            backup.rename(root.parent / backup.name)
    for name in (_CONTENT, _OBSOLETE):
        shutil.rmtree(root / name, ignore_errors=True)
    # The lock stays while a file could not be deleted, so that a later call tries again.
    if not (root / _CONTENT).exists() and not (root / _OBSOLETE).exists():
        shutil.rmtree(root, ignore_errors=True)


def list_dataset_files(path: Path) -> list[Path]:
    """Return `path` and the sidecar files that belong to it, whether or not they exist."""
    suffix = path.suffix.lower()
    if suffix in (".shp", ".dbf"):
        change_case = str.upper if path.suffix.isupper() else str.lower
        return [path.with_suffix(change_case(part)) for part in SHAPEFILE_SUFFIXES]
    if suffix in (".gpkg", ".sqlite"):
        return [path.with_name(path.name + ending) for ending in ("", "-wal", "-shm", "-journal")]
    return [path, *map(path.with_suffix, SIDECAR_SUFFIXES.get(suffix, ()))]


def check_writable(path: Path) -> None:
    """Raise `InputError` if `path` is a directory or a read-only file."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: the file is read-only. Choose another file.")


class FileTransaction:
    """Stages new files beside their targets, and then replaces either all of the targets or none."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._staged_paths: dict[Path, Path] = {}
        self._private_targets: set[Path] = set()

    def __enter__(self) -> FileTransaction:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._cleanup.close()

    def stage(self, path: Path | str, *, private: bool = False) -> Path:
        """Return the temporary path to write in place of `path`. Sidecar files beside it move with it.

        A `private` file is readable only by its owner. Other files keep the mode of the file they replace.
        """
        target = Path(path).resolve()
        if target not in self._staged_paths:
            with translate_write_errors(target):
                check_writable(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                directory = self._cleanup.enter_context(create_temp_directory(target.parent, private=private))
            self._staged_paths[target] = directory / target.name
        if private:
            self._private_targets.add(target)
        return self._staged_paths[target]

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Move the staged files to their targets. They are moved back if a move or the block fails."""
        staged_files = {target: sorted(path.parent.iterdir()) for target, path in self._staged_paths.items()}
        staged_files = {target: files for target, files in staged_files.items() if files}
        for target, files in staged_files.items():
            with translate_write_errors(target):
                for file in filter(Path.is_file, files):
                    _finalize_file(file, target.with_name(file.name), target in self._private_targets)
        with ExitStack() as rollback:
            for target, files in staged_files.items():
                with translate_write_errors(target):
                    _replace_dataset(target, files, rollback)
            yield
            rollback.pop_all()
        for files in staged_files.values():
            root = files[0].parents[1]
            _rename_path(root / _BACKUP, root / _OBSOLETE)


def _finalize_file(file: Path, target: Path, private: bool) -> None:
    """Check that `file` was not truncated, and set its mode."""
    with file.open("r+b") as stream:
        # Some writers ignore a full disk or an exceeded quota. A file that can still grow met neither.
        size = stream.seek(0, os.SEEK_END)
        stream.write(bytes(PROBE_BYTES))
        stream.flush()
        stream.truncate(size)
        if target.exists():
            os.fsync(stream.fileno())  # a power cut must not lose both versions
    with suppress(OSError):  # FAT and some network file systems have no modes
        if private:
            file.chmod(0o600)
        elif target.exists():
            shutil.copymode(target, file)


def _rename_path(source: Path, destination: Path) -> None:
    """On Windows, a virus scanner or a synchronisation client briefly locks each new file, so retry."""
    for delay in RENAME_RETRY_SECONDS if IS_WINDOWS else ():
        with suppress(PermissionError):
            source.rename(destination)
            return
        time.sleep(delay)
    source.rename(destination)


def _replace_dataset(target: Path, files: list[Path], rollback: ExitStack) -> None:
    def move(source: Path, destination: Path) -> None:
        _rename_path(source, destination)
        rollback.callback(_rename_path, destination, source)

    backup_directory = files[0].parents[1] / _BACKUP
    backup_directory.mkdir()
    # An index or journal of the old dataset would corrupt the new one, so every old sidecar goes too.
    old_files = [*list_dataset_files(target), *(target.with_name(file.name) for file in files)]
    for old_file in filter(Path.is_file, old_files):
        move(old_file, backup_directory / old_file.name)
    for file in files:
        move(file, target.with_name(file.name))


@contextmanager
def write_atomically(path: Path | str, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. See `FileTransaction.stage`."""
    with FileTransaction() as transaction:
        yield transaction.stage(path, private=private)
        with transaction.commit():
            pass


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Turn an `OSError` into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose another location, or close the file in other programs and remove its layer from QGIS."
        ) from error
