"""Random streams that depend on their name and keys, and not on the order of calls or the thread."""

from __future__ import annotations

import zlib

import numpy as np

QUANTILE_COUNT = 2**16


def create_rng(seed: int, stream: str, *keys: int) -> np.random.Generator:
    """Return the generator of one stream. Renaming `stream` changes the simulator's output."""
    return np.random.default_rng([seed, zlib.crc32(stream.encode()), *keys])


class CategoricalSampler:
    """Samples from several categorical distributions, one for each row of `weights`, by table lookup.

    `Generator.choice` takes only one distribution in a call, and does a binary search for each sample.
    """

    def __init__(self, weights: np.ndarray) -> None:
        quantiles = (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT
        inverse_cdfs = [np.searchsorted(np.cumsum(row), quantiles * row.sum()) for row in weights]
        signed_dtype = np.min_scalar_type(-weights.shape[1])
        self._lookup_table = np.concatenate(inverse_cdfs).astype(signed_dtype)

    def sample(self, distributions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return one category for each element of `distributions`, which holds row indices of `weights`."""
        quantile_indices = rng.integers(QUANTILE_COUNT, size=len(distributions), dtype=np.uint16)
        return self._lookup_table.take(distributions.astype(np.intp) * QUANTILE_COUNT + quantile_indices)
