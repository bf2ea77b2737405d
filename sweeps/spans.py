"""The unit of work. A job has lines (cells, subjects), and each line has numbered units (replicates, groups)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def expand(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Many ranges, end to end."""
    return np.arange(length.sum()) + (start - (length.cumsum() - length)).repeat(length)


@dataclass(frozen=True)
class Spans:
    """The units from `start` to `stop` of each `line`. Laid end to end they form one axis, which can be cut."""

    line: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @staticmethod
    def whole(counts: np.ndarray) -> "Spans":
        return Spans(np.arange(len(counts)), np.zeros(len(counts), np.int64), np.asarray(counts, np.int64))

    @cached_property
    def length(self) -> np.ndarray:
        return self.stop - self.start

    @cached_property
    def edges(self) -> np.ndarray:
        return np.concatenate([[0], self.length.cumsum()])

    @cached_property
    def numbers(self) -> np.ndarray:
        return expand(self.start, self.length)

    @property
    def size(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, which: np.ndarray | slice) -> "Spans":
        return Spans(self.line[which], self.start[which], self.stop[which])

    def within(self, low: np.ndarray, high: np.ndarray) -> "Spans":
        """The parts that lie in the given stretches of the axis."""
        first, last = np.searchsorted(self.edges, low, "right") - 1, np.searchsorted(self.edges, high)
        count = np.where(high > low, last - first, 0)
        span = expand(first, count)
        shift = self.start[span] - self.edges[span]
        start = np.maximum(low.repeat(count) + shift, self.start[span])
        parts = Spans(self.line[span], start, np.minimum(high.repeat(count) + shift, self.stop[span]))
        return parts[parts.length > 0]

    def cut(self, low: int, high: int) -> "Spans":
        return self.within(np.array([low]), np.array([min(high, self.size)]))

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's line and number."""
        return self.line.repeat(self.length), self.numbers
