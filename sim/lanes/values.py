"""Lane values, their operators, and memory to keep them in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from gamesweep.sim.errors import LaneError
from gamesweep.sim.lanes.machine import Index, Kind, Raw, current

COMPARISONS = {"less", "less_equal", "equal", "not_equal"}
LOGIC = {"and", "or", "xor"}
RESULT_KINDS: dict[str, Kind] = {"as_bits": "bits", "as_real": "real"}


def _operator(name: str, swap: bool = False) -> Callable[[Lanes, Value], Lanes]:
    return lambda a, b: apply(name, b, a) if swap else apply(name, a, b)


def _refusal(message: str) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise LaneError(message)

    return refuse


class Lanes:
    """One number, or one truth value, per replicate. A truth value counts as 0 or 1 in arithmetic."""

    __slots__ = ("kind", "raw")

    def __init__(self, raw: Raw, kind: Kind = "real") -> None:
        self.raw, self.kind = raw, kind

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swap=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swap=True)
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")

    def __eq__(self, other: Any) -> Lanes:  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Any) -> Lanes:  # type: ignore[override]
        return apply("not_equal", self, other)

    def __neg__(self) -> Lanes:
        return self * -1.0

    def __abs__(self) -> Lanes:
        return apply("absolute", self)

    def __invert__(self) -> Lanes:
        return self ^ True

    def __floordiv__(self, other: Value) -> Lanes:
        return apply("floor", self / other)

    def __mod__(self, other: Value) -> Lanes:
        return self - self // other * other

    def __pow__(self, exponent: Value) -> Lanes:
        from gamesweep.sim.lanes.functions import power

        return power(self, exponent)

    def __rpow__(self, base: Value) -> Lanes:
        return lift(base) ** self

    __bool__ = _refusal(
        "a lane value holds many replicates, so it cannot steer `if`, `while`, `and`, `or`, `not`, `min` or `max`. "
        "Write `x = where(condition, if_true, if_false)`, `a & b`, `a | b`, `~a`, `minimum(a, b)` or `maximum(a, b)`"
    )
    __float__ = _refusal("a lane value is not one number: use gamesweep's exp, log, sqrt and floor, not math's")
    __index__ = __int__ = _refusal("a lane value cannot index a list or be an int: write `select(index, options)`")
    __setitem__ = _refusal("assign the whole value: `w = where(seen.chosen, w + 1, w)`")
    __array__ = _refusal("NumPy cannot take a lane value: use gamesweep's where, exp, log, sqrt, minimum and maximum")
    __array_priority__ = 1000  # makes a NumPy scalar on the left of an operator defer to ours
    __getitem__ = sum = max = min = _refusal("this is a single lane value, not one value per action")

    def __repr__(self) -> str:
        return str(self.raw) if isinstance(self.raw, np.ndarray | np.generic) else "<lanes; debug=true shows them>"


Value = Lanes | float


class PerAction(Lanes):
    """One lane value per action. Operators work action by action, and elements are computed only when read."""

    __slots__ = ("_element", "_known", "size")

    def __init__(self, size: int, element: Callable[[Index], Any]) -> None:
        self.size, self._element = size, element
        self._known: tuple[Index, object, Lanes] | None = None

    @staticmethod
    def of(values: Sequence[Value]) -> PerAction:
        rows = Rows(len(values))
        for action, value in enumerate(values):
            rows[action] = value
        return rows.per_action()

    @staticmethod
    def indices(size: int) -> PerAction:
        return PerAction(size, lambda action: action)

    def stored(self) -> PerAction:
        """The same values, computed now and once."""
        rows = Rows(self.size)
        for action in current().each(self.size):
            rows[action] = self.at(action)
        return rows.per_action()

    def at(self, action: Index) -> Lanes:
        # Remembering the last element keeps an expression that is used twice from being computed twice.
        if self._known is None or self._known[0] is not action or self._known[1] is not current().scope:
            value = lift(self._element(action))
            self._known = action, current().scope, value
        return self._known[2]

    def fold(self, combine: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
        """Combine the elements from first to last, so that sums have one order on every machine."""
        result = Rows(1)
        result[0] = self.at(0)
        for action in current().each(self.size - 1):
            result[0] = combine(result[0], self.at(action + 1))
        return result[0]

    def sum(self) -> Lanes:
        return self.fold(Lanes.__add__)

    def max(self) -> Lanes:
        return self.fold(lambda a, b: apply("where", a > b, a, b))

    def min(self) -> Lanes:
        return self.fold(lambda a, b: apply("where", a < b, a, b))

    def __getitem__(self, action: Lanes | int) -> Lanes:
        if isinstance(action, PerAction):
            return PerAction(action.size, lambda k: self[action.at(k)])
        if isinstance(action, Lanes):
            picked = Rows(1)
            picked[0] = self.at(0)
            for passed in current().each(self.size - 1):
                picked[0] = apply("where", action == passed + 1, self.at(passed + 1), picked[0])
            return picked[0]
        return self.at(range(self.size)[action])

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Lanes]:
        return map(self.at, range(self.size))

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self))}]"


class Rows:
    """Memory for lane values: what outlives a loop or a branch must be kept here."""

    def __init__(self, count: int, kind: Kind = "real", cold: bool = False) -> None:
        self.count, self.kind = count, kind
        self.memory = current().memory(count, kind, cold)
        self.only: Lanes | None = None  # while this mask is set, the other lanes keep their values

    def __getitem__(self, row: Index) -> Lanes:
        return Lanes(self.memory[row], self.kind)

    def __setitem__(self, row: Index, value: Value) -> None:
        value = convert(value, self.kind)
        self.memory[row] = (value if self.only is None else apply("where", self.only, value, self[row])).raw

    def fill(self, value: Value) -> None:
        for row in current().each(self.count):
            self[row] = value

    def per_action(self, first: Index = 0, size: int | None = None) -> PerAction:
        return PerAction(self.count if size is None else size, lambda action: self[first + action])


def lift(value: Any) -> Lanes:
    """A number, an array of replicates or a list of per-action values, as lanes."""
    if isinstance(value, Lanes):
        return value
    if isinstance(value, list | tuple):
        return PerAction.of(value)
    if value is None or isinstance(value, str | dict):
        raise LaneError(f"{value!r} is not a number")
    kind: Kind = "mask" if isinstance(value, bool | np.bool_) else "real"
    return Lanes(current().spread(value, kind), kind)


def convert(value: Any, kind: Kind) -> Lanes:
    if kind == "bits" and not isinstance(value, Lanes):
        return Lanes(current().spread(value, kind), kind)
    lanes = lift(value)
    if isinstance(lanes, PerAction):
        raise LaneError("one value is needed here, not one per action: pick one with [...], .sum(), .max() or .min()")
    if lanes.kind == kind:
        return lanes
    return apply("where", lanes, 1.0, 0.0) if kind == "real" else lanes != 0.0


def elementwise(function: Callable[..., Lanes], *operands: Any) -> Lanes:
    """Apply a function of single lane values, action by action if some operand has one value per action."""
    operands = tuple(lift(x) if isinstance(x, list | tuple) else x for x in operands)
    sizes = {x.size for x in operands if isinstance(x, PerAction)}
    if len(sizes) > 1:
        raise LaneError(f"values for {min(sizes)} and for {max(sizes)} actions cannot be combined")
    if not sizes:
        return function(*operands)
    return PerAction(sizes.pop(), lambda k: function(*(x.at(k) if isinstance(x, PerAction) else x for x in operands)))


def apply(operation: str, *operands: Any) -> Lanes:
    return elementwise(lambda *single: _apply(operation, *single), *operands)


def _apply(operation: str, *operands: Any) -> Lanes:
    condition = []
    if operation == "where":
        condition, operands = [convert(operands[0], "mask").raw], operands[1:]
    kinds = [x.kind if isinstance(x, Lanes) else None for x in operands]
    if operation == "multiply" and "mask" in kinds:  # one instruction, and false times inf stays 0
        mask = kinds.index("mask")
        return _apply("where", operands[mask], convert(operands[1 - mask], "real"), 0.0)
    if operation == "add" and kinds[1] == "mask":  # a masked add, in place of a conversion and an add
        base = convert(operands[0], "real")
        return _apply("where", operands[1], base + 1.0, base)
    kind: Kind = "real"
    if "bits" in kinds:
        kind = "bits"
    elif operation in LOGIC or (condition and kinds == ["mask", "mask"]):
        kind = "mask"
    raw = current().apply(operation, kind, *condition, *(convert(x, kind).raw for x in operands))
    return Lanes(raw, "mask" if operation in COMPARISONS else RESULT_KINDS.get(operation, kind))


def to_array(value: Value, lanes: int | tuple[int, ...]) -> np.ndarray:
    """A value computed on NumPy's machine as an array: (lanes,), or (actions, lanes)."""
    if isinstance(value, PerAction):
        return np.stack([to_array(element, lanes) for element in value])
    return np.broadcast_to(convert(value, "real").raw, lanes)
