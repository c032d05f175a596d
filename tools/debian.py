"""Debian root file systems, built with mmdebstrap and entered with bubblewrap."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from . import environments

QGIS_PACKAGES = ("qgis", "python3-qgis", "python3-pip", "ca-certificates", "fonts-dejavu-core")
PROGRAM_PACKAGES = {"mmdebstrap": "mmdebstrap", "bwrap": "bubblewrap"}
# The host's name resolution, certificate authorities and users apply inside a root too.
HOST_CONFIGURATION_PATHS = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs", "/etc/passwd")
# The apt options that decide whether the mirror is reachable and its index is accepted.
_ACQUIRE_OPTION_PATTERN = re.compile(r"^Acquire::(?:Check-|https?::).*", re.MULTILINE)


def ensure_root(name: str, suite: str, packages: Sequence[str]) -> Path:
    """Return the root directory of a minimal Debian `suite` with `packages`."""
    missing = [package for program, package in PROGRAM_PACKAGES.items() if not shutil.which(program)]
    if missing:
        sys.exit(f"{name} requires a Debian host with these packages: {' '.join(missing)}")

    def install(directory: Path) -> None:
        directory.mkdir()
        apt_configuration = subprocess.check_output(["apt-config", "dump"], text=True)
        options = [f"--aptopt={option}" for option in _ACQUIRE_OPTION_PATTERN.findall(apt_configuration)]
        options += ["--variant=apt", f"--include={','.join(packages)}"]
        # A root that fails halfway is rebuilt, so dpkg need not sync each file.
        options += ["--dpkgopt=force-unsafe-io"]
        # Mount points for HOST_CONFIGURATION_PATHS, which a minimal root lacks.
        options += ['--customize-hook=touch "$1/etc/hosts" && mkdir -p "$1/etc/ssl/certs"']
        command = ["mmdebstrap", *options, suite, str(directory / "root"), get_mirror_url()]
        environments.run_installer(command, f"Cannot build Debian {suite}.")

    return environments.ensure_directory(name, " ".join([suite, *packages]), install) / "root"


def get_mirror_url() -> str:
    """Return the Debian mirror in the host's apt sources."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    urls = subprocess.check_output(command, text=True).split()
    if not urls:
        sys.exit("apt lists no Debian mirror. Run `apt-get update` on a Debian host.")
    return urls[0]


def build_launcher(root: Path) -> list[str]:
    """Return the command prefix that runs a program with the /usr and /etc of `root`.

    All other paths are the host's, so the checkout, the cache and temporary files keep their locations.
    """
    launcher = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
    for name in ("usr", "etc"):
        launcher += ["--ro-bind", str(root / name), f"/{name}"]
    for path in HOST_CONFIGURATION_PATHS:
        launcher += ["--ro-bind", path, path]
    return [*launcher, "--setenv", "PATH", "/usr/bin"]
