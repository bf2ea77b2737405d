"""Kernels: a function over lanes, traced into plain data that any process can compile and call."""

import ctypes
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any
from uuid import uuid4

import llvmlite.binding as llvm
import numpy as np

from gamesweep.sim.errors import LaneError
from gamesweep.sim.lanes.llvm import LlvmMachine
from gamesweep.sim.lanes.machine import Index, NumpyMachine

CPU_VARIABLE = "GAMESWEEP_CPU"  # an LLVM processor name, such as haswell for AVX2; the default is this machine's
_compiling = threading.Lock()
Body = Callable[[], Index | None]  # a kernel may return one integer


@dataclass(frozen=True)
class Kernel:
    """Holds no reference to the models it was traced from, so workers need none of the user's code."""

    code: str
    width: int
    arguments: tuple[str, ...]
    scratch_rows: int

    @staticmethod
    def trace(body: Body, width: int, precise: bool = False) -> "Kernel":
        machine = LlvmMachine(width, precise)
        with machine.running():
            result = body() or 0
        return Kernel(machine.finish(result), width, tuple(machine.arguments), machine.scratch_rows)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the computation does, wherever in the user's code the edit was made."""
        return sha256(self.code.encode()).hexdigest()

    def prepare(self) -> Callable[[int], int]:
        with _compiling:
            return _compile(self.code, os.environ.get(CPU_VARIABLE))[0]

    def __call__(self, **arguments: Any) -> int:
        """Run without the GIL. Arrays are two-dimensional, with contiguous rows of eight-byte elements."""
        if self.scratch_rows:
            arguments["scratch"] = aligned(self.scratch_rows, self.width)
        words = dict(arguments)
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                assert value.itemsize == 8 and (value.shape[1] <= 1 or not value.size or value.strides[1] == 8), name
                words[name], words[f"{name}.stride"] = value.ctypes.data, value.strides[0] // 8
        packed = np.array([words[name] for name in self.arguments], np.int64)
        return self.prepare()(packed.ctypes.data)


@dataclass(frozen=True)
class DebugKernel:
    """The same function, run on NumPy arrays each time it is called."""

    body: Body
    width: int
    precise: bool
    fingerprint: str

    def prepare(self) -> None:
        """There is nothing to compile."""

    def __call__(self, **arguments: Any) -> int:
        with NumpyMachine(arguments, self.width, self.precise).running():
            return self.body() or 0


def build(
    body: Body, width: int, precise: bool = False, debug: bool = False, trusted: bool = True
) -> Kernel | DebugKernel:
    """Code that is not `trusted` is traced twice, since anything random in it would be frozen into the kernel."""
    if debug:
        return DebugKernel(body, width, precise, f"debug {uuid4()}")  # never stored before, so it always runs
    kernel = Kernel.trace(body, width, precise)
    if not trusted and kernel != Kernel.trace(body, width, precise):
        raise LaneError(
            "a model draws random numbers or keeps memory of its own, so it differs each time it is read; "
            "keep memory in `state`, and express chance through `probabilities` and `error`"
        )
    return kernel


def aligned(rows: int, columns: int) -> np.ndarray:
    """An empty array of reals. Rows start on cache lines, an odd number apart, so they share no line and no set."""
    stride = 8 * (-(-columns // 8) | 1)
    block = np.empty(rows * stride + 8)
    return block[-(block.ctypes.data // 8) % 8 :][: rows * stride].reshape(rows, stride)[:, :columns]


@lru_cache(maxsize=256)
def _compile(code: str, cpu: str | None) -> tuple[Callable[[int], int], object]:
    """The machine code, and the object that keeps it alive."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = "" if cpu else llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_default_triple().create_target_machine(
        cpu or llvm.get_host_cpu_name(), features, jit=True
    )
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, target)
    engine.finalize_object()
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(engine.get_function_address("kernel")), engine
