"""Lanes: values that hold one number per replicate, so that plain Python describes vector code.

A *machine* gives the values their meaning. On NumPy's, each operation happens at once. On LLVM's, each
operation appends an instruction to a kernel, which is then compiled for the CPU that runs it.
"""

from gamesweep.sim.lanes.functions import (
    exp,
    floor,
    log,
    logit,
    maximum,
    minimum,
    proportional,
    select,
    sqrt,
    tally,
    where,
)
from gamesweep.sim.lanes.values import Lanes, PerAction, Value

__all__ = [
    "Lanes",
    "PerAction",
    "Value",
    "exp",
    "floor",
    "log",
    "logit",
    "maximum",
    "minimum",
    "proportional",
    "select",
    "sqrt",
    "tally",
    "where",
]
