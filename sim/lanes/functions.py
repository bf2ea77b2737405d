"""The functions that games and rules call on lanes. Each gives the same bits on every CPU."""

import math
from collections.abc import Sequence

from gamesweep.sim.errors import LaneError
from gamesweep.sim.lanes.machine import current
from gamesweep.sim.lanes.values import Lanes, PerAction, Rows, Value, apply, convert, elementwise, lift

LOG2_E, LN_2 = 1.4426950408889634, 0.6931471805599453
LN_2_HIGH, LN_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the high part times an exponent is exact
ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to an integer, and leaves that integer's exponent field in the bits
# 2**x on [-0.5, 0.5], to 6e-9
EXP2_POLYNOMIAL = (
    1.0,
    0.6931471880262287,
    0.24022650760568132,
    0.055503571142201544,
    0.00961808255728395,
    0.0013390863364174759,
    0.00015453162941980736,
)
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(11))
EXP_RANGE = 700.0  # beyond it results would be subnormal or infinite
LOGIT_RANGE = 600.0  # leaves room to add up the weights


def where(condition: Lanes | bool, if_true: Value, if_false: Value) -> Lanes:
    """`if_true` in the lanes where the condition holds, `if_false` in the others. Both are computed."""
    return apply("where", condition, if_true, if_false)


def maximum(a: Value, b: Value) -> Lanes:
    return where(lift(a) > b, a, b)


def minimum(a: Value, b: Value) -> Lanes:
    return where(lift(a) < b, a, b)


def sqrt(x: Value) -> Lanes:
    return apply("sqrt", x)


def floor(x: Value) -> Lanes:
    return apply("floor", x)


def fused(a: Value, b: Value, c: Value) -> Lanes:
    """a * b + c, rounded once. Nothing is fused unless written so."""
    return apply("fused", a, b, c)


def select(index: Value, options: Sequence[Value]) -> Lanes:
    """`options[index]`, lane by lane."""
    result = lift(options[0])
    for position, option in enumerate(options[1:], 1):
        result = where(lift(index) == position, option, result)
    return result


def tally(choices: Sequence[Lanes], actions: int) -> PerAction:
    """For each action, how many of `choices` picked it."""
    return PerAction(actions, lambda action: sum((choice == action for choice in choices[1:]), choices[0] == action))


def _horner(coefficients: Sequence[float], x: Lanes) -> Lanes:
    result = lift(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = fused(result, x, coefficient)
    return result


def _exp_below_range(x: Value) -> Lanes:
    x = maximum(-EXP_RANGE, x)  # in this order a nan stays a nan
    rounded = fused(x, LOG2_E, ROUNDER)
    minus_exponent = ROUNDER - rounded
    if current().precise:
        fraction = _horner(EXP_SERIES, fused(minus_exponent, LN_2_LOW, fused(minus_exponent, LN_2_HIGH, x)))
    else:
        fraction = _horner(EXP2_POLYNOMIAL, fused(x, LOG2_E, minus_exponent))
    return fraction * apply("as_real", apply("as_bits", rounded) << 52)


def exp(x: Value) -> Lanes:
    """e**x, with x held to [-700, 700]. Good to 1e-8 in simulations, and to 1e-15 in likelihoods."""
    return _exp_below_range(minimum(EXP_RANGE, x))


def _as_number(bits: Lanes) -> Lanes:
    """An integer below 2**52 as a real. AVX2 has no instruction for this, but 2**52's mantissa counts in ones."""
    return apply("as_real", bits | 0x4330000000000000) - 2.0**52


def count_ones(bits: Lanes) -> Lanes:
    return _as_number(apply("count_ones", bits))


def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """A positive x as a fraction in [1, 2) and a power of two."""
    bits = apply("as_bits", x)
    return apply("as_real", (bits & 0x000FFFFFFFFFFFFF) | 0x3FF0000000000000), _as_number(bits >> 52) - 1023


def log(x: Value) -> Lanes:
    def single(x: Value) -> Lanes:
        x = convert(x, "real")
        fraction, exponent = split(x)
        high = fraction > math.sqrt(2)
        fraction = where(high, fraction * 0.5, fraction)
        z = (fraction - 1.0) / (fraction + 1.0)
        result = fused(exponent + high, LN_2, z * _horner(ATANH_SERIES, z * z))
        return where(x > 0.0, result, where(x == 0.0, -math.inf, math.nan))

    return elementwise(single, x)


def power(base: Lanes, exponent: Value) -> Lanes:
    if isinstance(exponent, Lanes) or exponent not in range(-16, 17):
        return where(base == 0.0, lift(exponent) == 0.0, exp(log(base) * exponent))
    product = math.prod([base] * abs(int(exponent)), start=lift(1.0))
    return 1.0 / product if exponent < 0 else product


class Shares(PerAction):
    """Probabilities kept as weights and their total, so that drawing from them needs no division."""

    __slots__ = ("total", "weights")

    def __init__(self, weights: PerAction) -> None:
        self.weights, self.total = weights, weights.sum()
        scale = 1.0 / self.total
        super().__init__(weights.size, lambda action: weights.at(action) * scale)


def proportional(weights: Lanes | Sequence[Value]) -> Lanes:
    """Probabilities in proportion to one weight per action. No weight may be negative, nor all zero."""
    return Shares(per_action(weights).stored())


def logit(scores: Lanes | Sequence[Value]) -> Lanes:
    """Probabilities in proportion to exp(score), for one score per action."""
    scores, machine = per_action(scores), current()
    rows, first = Rows(scores.size), scores.at(0)
    # Measuring from the first score saves its exp. Only lanes where that could overflow measure from their largest.
    rows[0] = 1.0
    for passed in machine.each(scores.size - 1):
        rows[passed + 1] = scores.at(passed + 1) - first
    largest = rows.per_action(1, scores.size - 1).max()
    for _ in machine.when_any((far := largest > LOGIT_RANGE).raw):
        rows[0] = _exp_below_range(far * -largest)
        for passed in machine.each(scores.size - 1):
            rows[passed + 1] -= far * largest
    for passed in machine.each(scores.size - 1):
        rows[passed + 1] = _exp_below_range(rows[passed + 1])
    return Shares(rows.per_action())


def per_action(value: Lanes | Sequence[Value]) -> PerAction:
    lanes = lift(value)
    if not isinstance(lanes, PerAction):
        raise LaneError("one value per action is needed here: a list, or something made from `seat.each(...)`")
    return lanes
