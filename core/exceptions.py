"""The exceptions and the warning category of the library.

A message names a parameter by its Python name in backticks, as in "`n_clusters` must be at least 2". An
interface that has its own labels substitutes them with `replace_parameter_names`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

# The first alternative skips quoted user text, which may contain backticks.
_PARAMETER_PATTERN = re.compile(r"“[^”]*”|`(?P<name>[\w.]+)`")


class InputError(ValueError):
    """The input cannot be used. The message names the file, column, station or parameter, and the remedy."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """The Python names of the parameters that the message refers to."""
        names = (match["name"] for match in _PARAMETER_PATTERN.finditer(str(self)))
        return tuple(dict.fromkeys(filter(None, names)))


class Cancelled(Exception):
    """The user cancelled the run."""


class TapAtlasWarning(UserWarning):
    """A condition that changes how a result should be read."""


def replace_parameter_names(message: str, labels: Mapping[str, str]) -> str:
    """Replace each parameter name in `message` that is a key of `labels`."""
    return _PARAMETER_PATTERN.sub(lambda match: labels.get(match["name"], match[0]), message)
