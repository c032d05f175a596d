"""The declarations in pyproject.toml."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

PYPROJECT_PATH = Path(__file__).resolve().parents[1] / "pyproject.toml"


def load_pyproject() -> dict[str, Any]:
    return tomllib.loads(PYPROJECT_PATH.read_text(encoding="utf-8"))


def get_requirements() -> list[str]:
    return load_pyproject()["project"]["dependencies"]


def get_test_requirements() -> list[str]:
    return load_pyproject()["dependency-groups"]["test"]


def get_min_python_version() -> str:
    return load_pyproject()["project"]["requires-python"].removeprefix(">=")


def pin_to_minimum(requirement: str) -> str:
    """Convert `name>=version` to `name==version`."""
    name, separator, version = requirement.partition(">=")
    if not separator or not version.replace(".", "").isdecimal():
        raise ValueError(f"`requirement` must have the form name>=version; got {requirement!r}.")
    return f"{name}=={version}"
