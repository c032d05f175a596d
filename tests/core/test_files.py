import os
import subprocess
import sys
from pathlib import Path

import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.files import FileTransaction, create_temp_directory, write_atomically

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has access lists in place of modes")

KILLED_WRITER = """
import os, runpy, sys
runpy.run_path(sys.argv[1])["import_checkout"]()
from tapatlas.core.files import FileTransaction
with FileTransaction() as transaction:
    transaction.stage(sys.argv[2]).write_text("new")
    if sys.argv[3] == "commit":
        sys.addaudithook(lambda name, args: name == "os.rename" and "content" in args[0] and os._exit(9))
        transaction.commit().__enter__()
    os._exit(9)
"""


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.mark.parametrize("stage", ["write", "commit"])
def test_write_atomically_cleans_up_after_killed_process(tmp_path, stage):
    target, loader = tmp_path / "taps.parquet", Path(__file__).parents[2] / "tools" / "headless.py"
    target.write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, loader, target, stage]).returncode == 9
    assert list(tmp_path.glob(".tapatlas-*/content/taps.parquet"))
    with write_atomically(tmp_path / "other.txt") as path:
        path.write_text("other")
    assert read_files(tmp_path) == {"taps.parquet": "old", "other.txt": "other"}


def test_create_temp_directory_keeps_live_and_foreign_directories(tmp_path):
    foreign = tmp_path / ".tapatlas-notes"
    foreign.mkdir()
    (foreign / "lock").write_text("a user's file")
    with create_temp_directory(tmp_path) as first, create_temp_directory(tmp_path):
        assert first.is_dir()
    assert list(tmp_path.iterdir()) == [foreign]


def test_commit_rolls_back_when_block_fails(tmp_path):
    earlier = {"a.shp": "old", "a.qix": "old index", "b.html": "old"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    with FileTransaction() as transaction:
        for name in ("a.shp", "b.html", "c.csv"):
            transaction.stage(tmp_path / name).write_text("new")
        with pytest.raises(ZeroDivisionError), transaction.commit():
            assert (tmp_path / "c.csv").read_text() == "new"
            raise ZeroDivisionError
    assert read_files(tmp_path) == earlier


def test_write_atomically_removes_stale_sidecar_files(tmp_path):
    for name in ("a.shp", "a.qix", "a.prj", "a.txt"):
        (tmp_path / name).write_text("old")
    with write_atomically(tmp_path / "a.shp") as path:
        path.write_text("new")
        path.with_suffix(".dbf").write_text("new")
    assert read_files(tmp_path) == {"a.shp": "new", "a.dbf": "new", "a.txt": "old"}


def test_write_atomically_rejects_directory(tmp_path):
    with pytest.raises(InputError, match="is a folder"), write_atomically(tmp_path):
        pass


@posix_only
@pytest.mark.parametrize(
    "old_mode, private, expected", [(None, True, 0o600), (0o644, True, 0o600), (0o640, False, 0o640)]
)
def test_write_atomically_sets_mode(tmp_path, old_mode, private, expected):
    target = tmp_path / "file"
    if old_mode:
        target.touch()
        target.chmod(old_mode)
    with write_atomically(target, private=private) as path:
        path.write_text("new")
    assert target.stat().st_mode & 0o777 == expected


@posix_only
@pytest.mark.parametrize("private, expected", [(True, 0o700), (False, 0o777)])
def test_create_temp_directory_inherits_access_list_on_windows(tmp_path, monkeypatch, private, expected):
    monkeypatch.setattr("tapatlas.core.files.IS_WINDOWS", True)
    previous_umask = os.umask(0)
    try:
        with create_temp_directory(tmp_path, private=private) as directory:
            assert directory.parent.stat().st_mode & 0o777 == expected
    finally:
        os.umask(previous_umask)


def test_write_atomically_retries_transient_lock_on_windows(tmp_path, monkeypatch):
    rename = Path.rename
    errors = [PermissionError(13, "The file is in use")]

    def rename_after_error(source, destination):
        if errors:
            raise errors.pop()
        return rename(source, destination)

    monkeypatch.setattr("tapatlas.core.files.IS_WINDOWS", True)
    monkeypatch.setattr(Path, "rename", rename_after_error)
    with write_atomically(tmp_path / "a.txt") as path:
        path.write_text("new")
    assert read_files(tmp_path) == {"a.txt": "new"}
