"""The audit hook that conftest.py installs for every test."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest


def call_from_plugin(function, *arguments):
    """Call `function` from a frame that belongs to a module of the plugin."""
    eval("function(*arguments)", {"__name__": "tapatlas.core.example"}, locals())


OPERATIONS = {
    "rename": lambda path: call_from_plugin(os.rename, path, path.with_name("renamed")),
    "replace": lambda path: call_from_plugin(os.replace, path.with_name("other"), path),
    "delete": lambda path: call_from_plugin(os.remove, path),
    "delete_relative_path": lambda path: call_from_plugin(os.remove, os.path.relpath(path)),
    "rename_directory": lambda path: call_from_plugin(os.rename, path.parent, path.parent.with_name("moved")),
    "delete_directory": lambda path: call_from_plugin(shutil.rmtree, path.parent),
}


@pytest.fixture
def path(tmp_path):
    directory = tmp_path / "outputs"
    directory.mkdir()
    (directory / "other").touch()
    (directory / "table.db").touch()
    return directory / "table.db"


@pytest.mark.parametrize("operation", OPERATIONS)
def test_audit_hook_reports_operation_on_file_open_in_native_library(operation, path, open_file_violations):
    with closing(sqlite3.connect(path)):
        OPERATIONS[operation](path)
    (violation,) = open_file_violations
    open_file_violations.clear()
    assert violation.startswith("tapatlas.core.example:1: os.")
    assert violation.endswith(f"while {path} is open")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_audit_hook_accepts_operation_on_closed_file(operation, path, open_file_violations):
    with (path.parents[1] / "outputs.log").open("w"):
        OPERATIONS[operation](path)
    assert open_file_violations == []


def test_audit_hook_ignores_callers_outside_plugin(path, open_file_violations):
    with path.open():
        path.unlink()
    assert open_file_violations == []
