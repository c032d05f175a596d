import sys
import time
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from tapatlas.core.exceptions import Cancelled, InputError
from tapatlas.core.feedback import NullFeedback
from tapatlas.ui.dependencies.interpreter import find_interpreter, list_candidates


def test_run_command_cancels_process_without_output():
    class CancelAtDeadline(NullFeedback):
        def set_progress(self, fraction):
            if time.monotonic() > deadline:
                raise Cancelled

    interpreter = find_interpreter(sys.path)
    deadline = time.monotonic() + 0.3
    with pytest.raises(Cancelled):
        interpreter.run_command(["-c", "import signal; signal.pause()"], CancelAtDeadline())


@pytest.mark.parametrize(
    ("system", "prefix", "executable", "expected"),
    [
        ("win32", "C:/QGIS 3.40/apps/Python312", "C:/QGIS 3.40/bin/qgis-ltr-bin.exe", "{prefix}/python.exe"),
        ("darwin", "/Q.app/Contents/MacOS", "/Q.app/Contents/MacOS/QGIS", "{prefix}/bin/python3"),
        ("linux", "/usr", "/usr/bin/qgis.bin", "/usr/bin/python3.12"),
    ],
)
def test_list_candidates_includes_each_installers_path(system, prefix, executable, expected):
    path_type = PureWindowsPath if system == "win32" else PurePosixPath
    candidates = list_candidates(system, path_type(prefix), path_type(executable), "3.12")
    assert path_type(expected.format(prefix=prefix)) in candidates
    assert path_type(executable) not in candidates  # it would start a second QGIS


@pytest.mark.parametrize("executable", ["QGIS", "python3.12", "qgis_process.app/Contents/MacOS/qgis_process"])
def test_list_candidates_prefers_macos_wrapper(executable):
    contents = PurePosixPath("/Q.app/Contents")
    candidates = list_candidates("darwin", contents / "Frameworks", contents / "MacOS" / executable, "3.12")
    assert candidates[0] == contents / "MacOS" / "python"


def test_find_interpreter_skips_other_version(tmp_path, monkeypatch):
    other_python = tmp_path / "python3"
    other_python.write_text("#!/bin/sh\necho '(2, 7) None'\n")
    other_python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(other_python))
    assert find_interpreter(sys.path).executable != other_python
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(InputError, match="was not found"):
        find_interpreter(sys.path)
