"""Data shared by the clustering tests and benchmarks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tapatlas.core.exceptions import Cancelled
from tapatlas.core.feedback import NullFeedback

# The refinement paper's example: aligned labels of shape (6 members, 10 samples).
PAPER_LABEL_MATRIX = np.array(
    [
        [1, 1, 1, 1, 1, 1, 2, 2, 2, 2],
        [1, 1, 2, 3, 1, 2, 2, 2, 2, 2],
        [1, 2, 2, 1, 1, 1, 2, 2, 2, 2],
        [1, 2, 1, 1, 1, 2, 3, 2, 2, 2],
        [1, 1, 2, 4, 1, 4, 4, 2, 2, 2],
        [1, 2, 1, 1, 1, 4, 4, 2, 2, 2],
    ]
)


def load_reference(name):
    """Return the reference values computed by R in tests/data/clustering/<name>.json."""
    path = Path(__file__).parents[1] / "data" / "clustering" / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8"))


def make_blobs(sizes, n_features, seed=0, spread=1.0):
    """Return simulated isotropic Gaussian clusters with equidistant centres, and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centers = 10.0 * (np.arange(n_features) % len(sizes) == np.arange(len(sizes))[:, None])
    noise = np.random.default_rng(seed).normal(0, spread, (len(labels), n_features))
    return centers[labels] + noise, labels


def make_blob_table(sizes=(20, 12, 8), seed=0, spread=1.0):
    """Return `make_blobs` in the fields a, b and c, with `name`, `truth`, `lon` and `lat`."""
    data, labels = make_blobs(sizes, 3, seed, spread)
    table = pd.DataFrame(data.round(6), columns=["a", "b", "c"])
    names = [str(number) for number in range(1, len(table) + 1)]
    return table.assign(name=names, truth=labels, lon=table["a"] / 100 + 10, lat=table["b"] / 100 + 50)


class CancellingFeedback(NullFeedback):
    """Records the progress in `fractions`, and raises `Cancelled` once it reaches `cancel_at`."""

    def __init__(self, cancel_at=2.0):
        self.cancel_at = cancel_at
        self.fractions = []

    def set_progress(self, fraction):
        self.fractions.append(fraction)
        if fraction >= self.cancel_at:
            raise Cancelled
