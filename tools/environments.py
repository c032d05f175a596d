"""Cached environments under `TAPATLAS_HOME`: conda-forge prefixes and pip target directories."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE_DIRECTORY = Path(os.environ.get("TAPATLAS_HOME", Path.home() / ".cache" / "tapatlas")).resolve()
# Test workers run in parallel, where the thread pools of BLAS and OpenMP would only contend.
SINGLE_THREAD_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

_INSTALL_MICROMAMBA_SCRIPT = """
import asyncio, sys, rattler
virtual_packages = rattler.VirtualPackage.detect()
records = asyncio.run(rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=virtual_packages))
asyncio.run(rattler.install(records, sys.argv[1], show_progress=False))
"""


def ensure_directory(name: str, specification: str, install: Callable[[Path], None]) -> Path:
    """Return the cache directory `name`, after calling `install` on it if `specification` has changed."""
    directory = CACHE_DIRECTORY / name
    stamp_path = directory / "installed.sha256"
    digest = hashlib.sha256(specification.encode()).hexdigest()
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (CACHE_DIRECTORY / f"{name}.lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # parallel test workers can request the same directory
        if not stamp_path.exists() or stamp_path.read_text() != digest:
            print(f"Installing {name} into {directory}. Later runs reuse it.", file=sys.stderr, flush=True)
            shutil.rmtree(directory, ignore_errors=True)
            install(directory)
            stamp_path.write_text(digest)
    return directory


def ensure_conda_environment(name: str, specification_path: Path) -> Path:
    """Return the prefix of the conda environment that the file `specification_path` describes."""
    specification = specification_path.read_text(encoding="utf-8")
    arguments = ["--file", str(specification_path)]
    return ensure_directory(name, specification, lambda prefix: create_conda_prefix(prefix, arguments))


def ensure_conda_packages(name: str, packages: Sequence[str]) -> Path:
    """Return the prefix of a conda environment with `packages`."""
    return ensure_directory(name, " ".join(packages), lambda prefix: create_conda_prefix(prefix, packages))


def ensure_qgis() -> Path:
    """Return the prefix of the development environment, which environment.yml describes."""
    return ensure_conda_environment("qgis", ROOT / "environment.yml")


def ensure_pip_target(requirement: str, python: Path | str = sys.executable) -> Path:
    """Return a directory for `PYTHONPATH` that contains `requirement`, built for `python`."""

    def install(directory: Path) -> None:
        # A Python without pip may still bundle its wheel, which is importable without installation.
        wheels = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled").glob("pip-*.whl")
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, wheels))}
        has_pip = subprocess.run([python, "-m", "pip", "--version"], capture_output=True).returncode == 0
        run_installer(
            [python, "-m", "pip", "install", "--target", directory, requirement],
            f"Cannot install {requirement}. This requires a connection and pip (python3-pip on Debian).",
            None if has_pip else variables,
        )

    return ensure_directory(requirement.replace("==", "-"), requirement, install)


def get_qgis_variables(prefix: Path) -> dict[str, str]:
    """Return the variables that activate `prefix`. QGIS's activation script fails on a path with a space."""
    bindings_directory = prefix / "share" / "qgis" / "python"
    return {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{bindings_directory}{os.pathsep}{bindings_directory / 'plugins'}",
        "PYTHONNOUSERSITE": "1",
        "QGIS_PREFIX_PATH": str(prefix),
        "QT_PLUGIN_PATH": str(prefix / "plugins"),
        "QT_QPA_PLATFORM": os.environ.get("QT_QPA_PLATFORM", "offscreen"),
        "GDAL_DATA": str(prefix / "share" / "gdal"),
        "GDAL_DRIVER_PATH": str(prefix / "lib" / "gdalplugins"),
        "PROJ_DATA": str(prefix / "share" / "proj"),
        "PROJ_NETWORK": "OFF",
        "FONTCONFIG_PATH": str(prefix / "etc" / "fonts"),
    }


def get_variables_without_qgis() -> dict[str, str]:
    """Return `os.environ` without the variables that `get_qgis_variables` sets, except `PATH`."""
    qgis_names = get_qgis_variables(Path()).keys() - {"PATH"}
    return {name: value for name, value in os.environ.items() if name not in qgis_names}


def create_conda_prefix(prefix: Path, arguments: Sequence[str]) -> None:
    """Run `micromamba create` on conda-forge with `arguments`."""
    options = ["--yes", "--override-channels", "--channel", "conda-forge", "--prefix", str(prefix)]
    run_installer([_ensure_micromamba(), "create", *options, *arguments], f"Cannot create {prefix}.")


def run_installer(
    command: Sequence[str | Path], error_message: str, variables: dict[str, str] | None = None
) -> None:
    """Run `command` silently. If it fails, exit with the end of its output and `error_message`."""
    process = subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if process.returncode:
        sys.exit(f"{process.stdout[-4000:]}\n{error_message}")


def _ensure_micromamba() -> Path:
    def install(prefix: Path) -> None:
        # py-rattler is on PyPI and installs conda-forge packages, so Python alone can bootstrap.
        variables = os.environ | {"PYTHONPATH": str(ensure_pip_target("py-rattler"))}
        command = [sys.executable, "-c", _INSTALL_MICROMAMBA_SCRIPT, str(prefix)]
        run_installer(command, "Cannot install micromamba from conda-forge.", variables)

    executable = shutil.which("micromamba")
    if executable:
        return Path(executable)
    return ensure_directory("micromamba", "micromamba", install) / "bin" / "micromamba"
