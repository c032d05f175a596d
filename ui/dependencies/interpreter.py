"""Locates and runs the host's Python interpreter. Inside QGIS, `sys.executable` may be QGIS."""

from __future__ import annotations

import os
import queue
import shlex
import subprocess  # nosec B404
import sys
import sysconfig
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO

from ...core.exceptions import InputError
from ...core.feedback import DEFAULT_FEEDBACK, Feedback

POLL_SECONDS = 0.1
_PRINT_ABI_SCRIPT = (
    "import sys, sysconfig; print(sys.version_info[:2], sysconfig.get_config_var('EXT_SUFFIX'))"
)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    environment: Mapping[str, str]

    def extend_environment(self, **variables: str) -> Interpreter:
        return replace(self, environment={**self.environment, **variables})

    def run_command(
        self,
        arguments: Sequence[str],
        feedback: Feedback = DEFAULT_FEEDBACK,
        on_line: Callable[[str], None] | None = None,
    ) -> tuple[int, str]:
        """Return the exit code and the output. Cancellation kills the process."""
        with subprocess.Popen(  # nosec B603
            [str(self.executable), *arguments],
            env=self.environment,
            cwd=self.executable.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            lines: queue.SimpleQueue[str] = queue.SimpleQueue()
            reader = threading.Thread(target=_enqueue_lines, args=(process.stdout, lines), daemon=True)
            reader.start()
            output = []
            try:
                while reader.is_alive() or not lines.empty():
                    feedback.check_cancelled()
                    reader.join(POLL_SECONDS)
                    while not lines.empty():
                        output.append(lines.get())
                        if on_line:
                            on_line(output[-1])
            except BaseException:
                process.kill()
                reader.join()
                raise
        return process.returncode, "\n".join(output)

    def format_command(self, arguments: Sequence[str]) -> str:
        """Quote the command for the platform's shell."""
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return join([str(self.executable), *arguments])


def list_candidates(system: str, prefix: PurePath, executable: PurePath, version: str) -> list[PurePath]:
    """Return the interpreter paths of the QGIS distributions for `system`, in order of preference."""
    candidates = [executable] if executable.name.lower().startswith("python") else []
    if system == "win32":
        candidates += [prefix / "python.exe", prefix / "python3.exe"]
        return [*candidates, executable.with_name("python3.exe"), executable.with_name("python.exe")]
    directories = [prefix / "bin"]
    if system == "darwin":
        # qgis_process is a nested bundle, so start with the outermost.
        bundles = [parent for parent in reversed(executable.parents) if parent.name == "MacOS"]
        # The bundle's `python` is a wrapper that sets PYTHONHOME, which the versioned executable needs.
        candidates = [bundle / "python" for bundle in bundles] + candidates
        directories += [directory for bundle in bundles for directory in (bundle / "bin", bundle)]
    names = (f"python{version}", "python3", "python")
    return candidates + [directory / name for directory in directories for name in names]


def find_interpreter(host_path: Sequence[str], environment: Mapping[str, str] | None = None) -> Interpreter:
    """Return an interpreter with the host's version and ABI, and with `host_path` as its PYTHONPATH."""
    # If pip is not installed, ensurepip's wheel can be imported directly.
    pip_wheels = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled").glob("pip-*.whl")
    environment = {
        **os.environ,
        **(environment or {}),
        "PYTHONPATH": os.pathsep.join(map(str, [*host_path, *pip_wheels])),
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "1",
    }
    version = sysconfig.get_python_version()
    expected_abi = f"{sys.version_info[:2]} {sysconfig.get_config_var('EXT_SUFFIX')}"
    for path in map(Path, list_candidates(sys.platform, Path(sys.prefix), Path(sys.executable), version)):
        if path.is_file() and os.access(path, os.X_OK):
            interpreter = Interpreter(path, environment)
            _, output = interpreter.run_command(["-c", _PRINT_ABI_SCRIPT])
            if expected_abi in output:
                return interpreter
    raise InputError(
        f"The Python {version} that belongs to this QGIS was not found in or near {sys.prefix}. "
        "Install the packages by hand, as the manual's page on installing describes."
    )


def _enqueue_lines(stream: IO[str], lines: queue.SimpleQueue[str]) -> None:
    for line in stream:
        lines.put(line.rstrip())
