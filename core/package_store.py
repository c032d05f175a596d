"""The directory in the user's profile that holds the packages which the set-up installed."""

from __future__ import annotations

import importlib
import secrets
import shutil
import sys
import sysconfig
from pathlib import Path

from .files import write_atomically
from .private_imports import get_importer, set_private_directory

# The subdirectory for newer copies of the host's packages. Its name is not importable.
PRIVATE_DIRECTORY_NAME = "private-copies"
OBSOLETE_SUFFIX = ".retired"


class PackageStore:
    """Each installation has its own directory, and a pointer file names the current one.

    An installation therefore takes effect atomically. Windows cannot delete loaded extension modules, so a
    replaced directory gets a marker file, and is deleted once none of its modules is loaded.
    """

    def __init__(self, profile_directory: Path | str) -> None:
        # Compiled packages are specific to a Python version and an architecture, and a profile is not.
        architecture = sysconfig.get_platform().rpartition("-")[2]
        directory_name = f"python{sysconfig.get_python_version()}-{architecture}"
        self.root = Path(profile_directory, "tapatlas", directory_name)
        self.manual_directory = self.root / "packages-by-hand"  # the target of the command in the dialog
        self._pointer_path = self.root / "current.txt"

    def get_current_directory(self) -> Path | None:
        name = self.manual_directory.name
        if self._pointer_path.is_file():
            name = self._pointer_path.read_text(encoding="utf-8")
        for directory in self.root.glob("packages-*"):
            if directory.name == name and not directory.with_suffix(OBSOLETE_SUFFIX).exists():
                return directory
        return None

    def get_host_path(self) -> list[str]:
        """Return `sys.path` without the store's entries."""
        return [entry for entry in sys.path if entry and not Path(entry).is_relative_to(self.root)]

    def activate_packages(self) -> None:
        """Append the packages to `sys.path`, where they shadow nothing, and enable the private copies."""
        self._delete_obsolete_directories()
        directory = self.get_current_directory()
        if directory and str(directory) not in sys.path:
            sys.path.append(str(directory))
            importlib.invalidate_caches()
        if directory and (directory / PRIVATE_DIRECTORY_NAME).is_dir():
            set_private_directory(directory / PRIVATE_DIRECTORY_NAME)
        else:
            set_private_directory(None)

    def create_directory(self) -> Path:
        """Create a directory with inherited permissions. On Windows, `mkdtemp` makes it owner-only."""
        directory = self.root / f"packages-{secrets.token_hex(4)}"
        directory.mkdir(parents=True)
        return directory

    def set_current_directory(self, directory: Path) -> None:
        previous_directory = self.get_current_directory()
        with write_atomically(self._pointer_path) as temp_path:
            temp_path.write_text(directory.name, encoding="utf-8")
        self._mark_obsolete(previous_directory)

    def remove_packages(self) -> None:
        """Remove every installation, also one that a killed process left incomplete."""
        self._pointer_path.unlink(missing_ok=True)
        for directory in filter(Path.is_dir, list(self.root.glob("packages-*"))):
            directory.with_suffix(OBSOLETE_SUFFIX).touch()
        self.activate_packages()

    def needs_restart(self) -> bool:
        """Whether modules of an obsolete installation are still loaded."""
        markers = self.root.glob(f"*{OBSOLETE_SUFFIX}")
        return any(_has_loaded_modules(marker.with_suffix("")) for marker in markers)

    def _mark_obsolete(self, directory: Path | None) -> None:
        if directory:
            directory.with_suffix(OBSOLETE_SUFFIX).touch()
        self.activate_packages()

    def _delete_obsolete_directories(self) -> None:
        for marker in self.root.glob(f"*{OBSOLETE_SUFFIX}"):
            directory = marker.with_suffix("")
            if _has_loaded_modules(directory):
                continue
            if str(directory) in sys.path:
                sys.path.remove(str(directory))
            shutil.rmtree(directory, ignore_errors=True)
            if not directory.exists():
                marker.unlink(missing_ok=True)


def _has_loaded_modules(directory: Path) -> bool:
    importer = get_importer()
    if importer and importer.is_in_use and importer.directory == directory / PRIVATE_DIRECTORY_NAME:
        return True
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return any(isinstance(path, str) and path.startswith(str(directory)) for path in paths)
