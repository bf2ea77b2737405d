"""What a machine must do to run lanes, and the machine that does it with NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, Literal

import numpy as np

Kind = Literal["real", "bits", "mask"]
Raw = Any  # a machine's own form of a lane value
Index = Any  # an integer shared by all lanes: an int, or a machine's own form with +, - and *


class Machine(ABC):
    """Arithmetic, memory and control flow over one block of lanes at a time.

    Control flow is written with `for`: a machine that compiles passes through each body once, and a machine
    that interprets passes through it as often as it should run.
    """

    width: int
    precise = True  # whether `exp` must be good to the last digits

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            _current.reset(token)

    @property
    def scope(self) -> object:
        """Values computed under one scope may be reused while it lasts."""
        return None

    @abstractmethod
    def spread(self, value: Any, kind: Kind) -> Raw:
        """A number or an index, in every lane."""

    @abstractmethod
    def apply(self, operation: str, kind: Kind, *operands: Raw) -> Raw:
        """One of the operations of `NUMPY_OPERATIONS`, on operands of `kind`."""

    @abstractmethod
    def memory(self, count: int, kind: Kind, cold: bool) -> Any:
        """Room for `count` values, read and written by index. Cold ones are not worth a register."""

    @abstractmethod
    def variable(self, value: Index) -> Any:
        """Room for one index, as element 0, for those that outlive a loop or a branch."""

    @abstractmethod
    def each(self, count: Index) -> Iterable[Index]:
        """0 to count - 1."""

    @abstractmethod
    def cases(self, index: Index, count: int) -> Iterable[int]:
        """Run the body for the one value below `count` that `index` has."""

    @abstractmethod
    def when_any(self, mask: Raw) -> Iterable[None]:
        """Run the body if the mask holds in some lane."""

    @abstractmethod
    def stop_unless(self, mask: Raw) -> None:
        """Leave the innermost `each`, now or when this pass ends, if the mask holds in no lane."""

    @abstractmethod
    def integer(self, name: str) -> Index:
        """An integer argument of the kernel."""

    @abstractmethod
    def blocks(self, lanes: Index) -> Iterable[Index]:
        """Run the body for each block of `lanes` lanes, given its first."""

    @abstractmethod
    def load(self, array: str, row: Index, kind: Kind) -> Raw:
        """This block's stretch of one row of a two-dimensional array argument."""

    @abstractmethod
    def store(self, array: str, row: Index, value: Raw) -> None:
        """The reverse of `load`."""

    @abstractmethod
    def scatter(self, array: str, memory: Any, mask: Raw, columns: Raw) -> None:
        """Copy the rows of a cold memory, where the mask holds, to each lane's own column. The columns must rise."""

    @abstractmethod
    def append(self, array: str, memory: Any, mask: Raw, column: Index) -> None:
        """Like `scatter`, but to consecutive columns from `column` on."""

    @abstractmethod
    def prefetch(self, array: str, row: Index, column: Index) -> None:
        """Say that a block's width of elements will soon be used. They need not exist."""

    @abstractmethod
    def count(self, mask: Raw) -> Index:
        """In how many lanes the mask holds."""

    @abstractmethod
    def gather(self, array: str, row: Index, columns: Raw) -> Raw:
        """From one row of an array of reals, each lane's own column."""

    @abstractmethod
    def read(self, array: str, row: Index, column: Index) -> Raw:
        """One element of an array of reals, in every lane."""

    @abstractmethod
    def lookup(self, array: str, column: Index) -> Index:
        """One element of the first row of an array of integers."""

    @abstractmethod
    def lane(self, value: Raw, position: int) -> Index:
        """One lane of a value of bits; -1 is the last."""

    @abstractmethod
    def least(self, value: Raw) -> Index:
        """The smallest lane of a value that holds small whole numbers."""

    @abstractmethod
    def any(self, mask: Raw) -> Index:
        """1 if the mask holds in some lane, or else 0."""


DTYPES: dict[Kind, type] = {"real": np.float64, "bits": np.uint64, "mask": np.bool_}
NUMPY_OPERATIONS: dict[str, Any] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "less": np.less,
    "less_equal": np.less_equal,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "count_ones": lambda a: np.bitwise_count(a).astype(np.uint64),
    "absolute": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "where": np.where,
    "fused": lambda a, b, c: a * b + c,  # rounds twice, where compiled code rounds once
    "as_bits": lambda a: np.asarray(a).view(np.uint64),
    "as_real": lambda a: np.asarray(a).view(np.float64),
}


class NumpyMachine(Machine):
    """Runs every operation at once on arrays, so that `print` and breakpoints work."""

    def __init__(self, arguments: Mapping[str, Any] | None = None, width: int = 1, precise: bool = True) -> None:
        self.arguments, self.width, self.precise = arguments or {}, width, precise
        self.block, self._going = slice(0, width), list[bool]()

    def spread(self, value: Any, kind: Kind) -> Raw:
        return np.asarray(value, DTYPES[kind])

    def apply(self, operation: str, kind: Kind, *operands: Raw) -> Raw:
        return NUMPY_OPERATIONS[operation](*operands)

    def memory(self, count: int, kind: Kind, cold: bool) -> Any:
        return [self.spread(0, kind)] * count

    def variable(self, value: Index) -> Any:
        return [value]

    def each(self, count: Index) -> Iterator[Index]:
        self._going.append(True)
        try:
            yield from takewhile(lambda _: self._going[-1], range(count))
        finally:
            self._going.pop()

    def cases(self, index: Index, count: int) -> Iterable[int]:
        return [index]

    def when_any(self, mask: Raw) -> Iterable[None]:
        return [None] * self.any(mask)

    def stop_unless(self, mask: Raw) -> None:
        self._going[-1] = bool(np.any(mask))

    def integer(self, name: str) -> Index:
        return int(self.arguments[name])

    def blocks(self, lanes: Index) -> Iterator[Index]:
        for start in range(0, lanes, self.width):
            self.block = slice(start, start + self.width)
            yield start

    def load(self, array: str, row: Index, kind: Kind) -> Raw:
        return self.arguments[array][row, self.block].view(DTYPES[kind]).copy()

    def store(self, array: str, row: Index, value: Raw) -> None:
        self.arguments[array][row, self.block] = np.asarray(value).view(self.arguments[array].dtype)

    def scatter(self, array: str, memory: Any, mask: Raw, columns: Raw) -> None:
        mask = np.broadcast_to(mask, self.width)
        for row, value in zip(self.arguments[array], memory):
            row[columns[mask]] = np.broadcast_to(value, self.width)[mask]

    def append(self, array: str, memory: Any, mask: Raw, column: Index) -> None:
        self.scatter(array, memory, mask, column - 1 + np.broadcast_to(mask, self.width).cumsum())

    def prefetch(self, array: str, row: Index, column: Index) -> None:
        """NumPy cannot."""

    def count(self, mask: Raw) -> Index:
        return int(np.broadcast_to(mask, self.width).sum())

    def gather(self, array: str, row: Index, columns: Raw) -> Raw:
        return self.arguments[array][row, columns]

    def read(self, array: str, row: Index, column: Index) -> Raw:
        return self.arguments[array][row, column]

    def lookup(self, array: str, column: Index) -> Index:
        return int(self.arguments[array][0, column])

    def lane(self, value: Raw, position: int) -> Index:
        return int(np.ravel(value)[position])

    def least(self, value: Raw) -> Index:
        return int(np.min(value))

    def any(self, mask: Raw) -> Index:
        return int(np.any(mask))


_EAGER = NumpyMachine()
_current: ContextVar[Machine] = ContextVar("machine", default=_EAGER)
current = _current.get
