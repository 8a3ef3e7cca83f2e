"""Look things up in the tables, through memoryviews: those index far faster than arrays do."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from promptkit.matching.profile import FIRST_BITS
from promptkit.matching.tables import DIRECTORY_BITS, MOST_STEPS, Rows, Tables, pair_bits, term_bits

Dense = tuple[NDArray[np.int16], NDArray[np.int8]]


def _as_bytes(rows: Rows) -> memoryview:
    return rows.reshape(-1).view(np.uint8).data


class PairPostings:
    def __init__(self, tables: Tables, size: int) -> None:
        self.bytes = _as_bytes(tables.pair_rows)
        self.offsets = tables.pair_offsets.data
        self.seconds = tables.pair_seconds.data
        # A term shifted by this is how it appears in `seconds`.
        self.second_shift = FIRST_BITS + pair_bits(size)


class WordPostings:
    def __init__(self, tables: Tables) -> None:
        self.bytes = _as_bytes(tables.rows)
        self.offsets = tables.offsets.data
        self.followers_start = tables.followers_start.data
        self.followers_end = tables.followers_end.data
        spread = zip(tables.dense_steps, tables.dense_places, strict=True)
        self.dense: dict[int, Dense] = dict(zip(tables.dense_terms.tolist(), spread, strict=True))
        largest = max(
            int(tables.dense_steps.max(initial=1)), -int(tables.dense_steps.min(initial=0))
        )
        self.most_dense_in_a_sum = MOST_STEPS // largest
        self._bits = term_bits(len(tables.rows))
        self._terms, self._directory = tables.terms.data, tables.directory.data

    def number(self, term: int) -> int:
        """The term's number in the tables, or -1."""
        key, bucket = term >> self._bits, term >> 64 - DIRECTORY_BITS
        end = self._directory[bucket + 1]
        at = bisect_left(self._terms, key, self._directory[bucket], end)
        return at if at < end and self._terms[at] == key else -1
