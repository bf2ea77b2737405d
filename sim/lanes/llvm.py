"""The machine that turns lane operations into LLVM vector instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llvmlite import ir

from gamesweep.sim.lanes.machine import Index, Kind, Machine, Raw

I32, I64, POINTER = ir.IntType(32), ir.IntType(64), ir.PointerType()
ELEMENTS: dict[Kind, Any] = {"real": ir.DoubleType(), "bits": I64, "mask": ir.IntType(1)}
REAL_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
INTEGER_INSTRUCTIONS = {"add": "add", "subtract": "sub", "multiply": "mul", "shift_left": "shl", "shift_right": "lshr"}
INTEGER_INSTRUCTIONS |= {"and": "and_", "or": "or_", "xor": "xor"}
SIGNS = {"less": "<", "less_equal": "<=", "not_equal": "!="}
INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "floor": "floor", "fused": "fma", "count_ones": "ctpop"}
UNROLL = 8  # loops this short are written out, which lets their values live in registers
UNROLL_COPY = 32  # so are copies of this many rows, whose loop would cost as much as the copying
CACHE_LINE = 8  # elements
STACK_ROWS = 64  # larger memories go in the `scratch` argument, since threads have small stacks


class Scalar:
    """An index that is known only when the kernel runs."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: Index) -> Scalar:
        return Scalar(self.builder, self.builder.add(self.value, _integer(other)))

    def __sub__(self, other: Index) -> Scalar:
        return Scalar(self.builder, self.builder.sub(self.value, _integer(other)))

    def __mul__(self, other: Index) -> Scalar:
        return Scalar(self.builder, self.builder.mul(self.value, _integer(other)))

    __radd__, __rmul__ = __add__, __mul__


def _integer(index: Index) -> ir.Value:
    return index.value if isinstance(index, Scalar) else I64(index)


class VolatileLoad(ir.LoadInstr):
    """A load that LLVM must leave in place, where it would otherwise spill a second copy of the value."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("load", "load volatile", 1)


class Memory:
    def __init__(self, builder: ir.IRBuilder, base: ir.Value, count: int, vector: ir.Type, cold: bool) -> None:
        self.builder, self.base, self.count, self.vector, self.cold = builder, base, count, vector, cold

    def _address(self, row: Index) -> ir.Value:
        return self.builder.gep(self.base, [_integer(row)], inbounds=True, source_etype=self.vector)

    def __getitem__(self, row: Index) -> Raw:
        load = self.builder.load(self._address(row), typ=self.vector, align=8)
        if self.cold:
            load.__class__ = VolatileLoad
        return load

    def __setitem__(self, row: Index, value: Raw) -> None:
        self.builder.store(value, self._address(row), align=8)

    def element(self, row: Index, lane: ir.Value) -> ir.Value:
        return self.builder.load(self.builder.gep(self._address(row), [lane], source_etype=I64), typ=I64)


class Variable:
    def __init__(self, builder: ir.IRBuilder, slot: ir.Value) -> None:
        self.builder, self.slot = builder, slot

    def __getitem__(self, _: int) -> Scalar:
        return Scalar(self.builder, self.builder.load(self.slot))

    def __setitem__(self, _: int, value: Index) -> None:
        self.builder.store(_integer(value), self.slot)


class LlvmMachine(Machine):
    """Builds `int64 kernel(int64 *arguments)`. An array takes two arguments: its address and its row length."""

    def __init__(self, width: int, precise: bool) -> None:
        self.width, self.precise = width, precise
        self.vectors = {kind: ir.VectorType(element, width) for kind, element in ELEMENTS.items()}
        self.module = ir.Module()
        self.function = ir.Function(self.module, ir.FunctionType(I64, [POINTER]), "kernel")
        self.prologue = ir.IRBuilder(self.function.append_basic_block())  # stack slots, arguments and constants
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.arguments: dict[str, ir.Value] = {}
        self.scratch_rows = 0
        self._constants: dict[tuple[str, Kind], Raw] = {}
        self._exits: list[ir.Block] = []
        self._block: Index = 0

    def finish(self, result: Index) -> str:
        self.prologue.branch(self.function.blocks[1])
        self.builder.ret(_integer(result))
        return str(self.module)

    @property
    def scope(self) -> object:
        return self.builder.block

    def _splat(self, builder: ir.IRBuilder, element: ir.Value) -> Raw:
        empty = ir.Constant(ir.VectorType(element.type, self.width), ir.Undefined)
        zeros = ir.Constant(ir.VectorType(I32, self.width), None)
        return builder.shuffle_vector(builder.insert_element(empty, element, I32(0)), empty, zeros)

    def spread(self, value: Any, kind: Kind) -> Raw:
        if isinstance(value, Scalar):
            element = self.builder.sitofp(value.value, ELEMENTS[kind]) if kind == "real" else value.value
            return self._splat(self.builder, element)
        number = float(value) if kind == "real" else int(value)
        if (repr(number), kind) not in self._constants:
            self._constants[repr(number), kind] = self._splat(self.prologue, ELEMENTS[kind](number))
        return self._constants[repr(number), kind]

    def _intrinsic(self, name: str, result: ir.Type, *operands: ir.Value) -> Raw:
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        return self.builder.call(self.module.globals.get(name) or ir.Function(self.module, signature, name), operands)

    def apply(self, operation: str, kind: Kind, *operands: Raw) -> Raw:
        builder = self.builder
        if operation == "where":
            return builder.select(*operands)
        if operation in ("as_bits", "as_real"):
            return builder.bitcast(operands[0], self.vectors["bits" if operation == "as_bits" else "real"])
        if operation in INTRINSICS:
            name = f"llvm.{INTRINSICS[operation]}.v{self.width}{ELEMENTS[kind].intrinsic_name}"
            return self._intrinsic(name, self.vectors[kind], *operands)
        if operation == "equal":  # LLVM sees through `where(mask, 1, 0) != 0`, but not through its negation
            return builder.not_(self.apply("not_equal", kind, *operands))
        if operation in SIGNS:
            real = builder.fcmp_unordered if operation == "not_equal" else builder.fcmp_ordered
            return (real if kind == "real" else builder.icmp_unsigned)(SIGNS[operation], *operands)
        return getattr(builder, (REAL_INSTRUCTIONS if kind == "real" else INTEGER_INSTRUCTIONS)[operation])(*operands)

    def memory(self, count: int, kind: Kind, cold: bool) -> Memory:
        if count <= STACK_ROWS and not cold:
            base = self.prologue.alloca(ir.ArrayType(self.vectors[kind], count))
            base.type, base.align = POINTER, 64
        else:
            base = self._element(self.prologue, "scratch", I64(self.scratch_rows * self.width))
            self.scratch_rows += count
        return Memory(self.builder, base, count, self.vectors[kind], cold)

    def variable(self, value: Index) -> Variable:
        variable = Variable(self.builder, self.prologue.alloca(I64))
        variable[0] = value
        return variable

    def each(self, count: Index) -> Iterable[Index]:
        return range(count) if isinstance(count, int) and count <= UNROLL else self._loop(count, 1)

    def _loop(self, stop: Index, step: int) -> Iterator[Index]:
        builder, before = self.builder, self.builder.block
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        counter = builder.phi(I64)
        counter.add_incoming(I64(0), before)
        builder.cbranch(builder.icmp_signed("<", counter, _integer(stop)), body, after)
        builder.position_at_end(body)
        self._exits.append(after)
        yield Scalar(builder, counter)
        self._exits.pop()
        counter.add_incoming(builder.add(counter, I64(step)), builder.block)
        builder.branch(test)
        builder.position_at_end(after)

    def cases(self, index: Index, count: int) -> Iterator[int]:
        if count == 1:
            yield 0
            return
        *bodies, after = (self.function.append_basic_block() for _ in range(count + 1))
        switch = self.builder.switch(_integer(index), bodies[-1])
        for case, body in enumerate(bodies):
            switch.add_case(I64(case), body)
            self.builder.position_at_end(body)
            yield case
            self.builder.branch(after)
        self.builder.position_at_end(after)

    def _bits(self, mask: Raw) -> ir.Value:
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(self.width)), I64)

    def _any(self, mask: Raw) -> ir.Value:
        return self.builder.icmp_unsigned("!=", self._bits(mask), I64(0))

    def when_any(self, mask: Raw) -> Iterator[None]:
        with self.builder.if_then(self._any(mask), likely=False):
            yield

    def stop_unless(self, mask: Raw) -> None:
        rest = self.function.append_basic_block()
        self.builder.cbranch(self._any(mask), rest, self._exits[-1])
        self.builder.position_at_end(rest)

    def integer(self, name: str) -> Index:
        if name not in self.arguments:
            slot = self.prologue.gep(self.function.args[0], [I64(len(self.arguments))], source_etype=I64)
            self.arguments[name] = self.prologue.load(slot, typ=I64)
        return Scalar(self.builder, self.arguments[name])

    def _element(self, builder: ir.IRBuilder, array: str, offset: ir.Value) -> ir.Value:
        return builder.gep(builder.inttoptr(self.integer(array).value, POINTER), [offset], source_etype=I64)

    def _address(self, array: str, row: Index, column: Index) -> ir.Value:
        return self._element(self.builder, array, (self.integer(f"{array}.stride") * row + column).value)

    def blocks(self, lanes: Index) -> Iterator[Index]:
        for start in self._loop(lanes, self.width):
            self._block = start
            yield start

    def load(self, array: str, row: Index, kind: Kind) -> Raw:
        return self.builder.load(self._address(array, row, self._block), typ=self.vectors[kind], align=8)

    def store(self, array: str, row: Index, value: Raw) -> None:
        self.builder.store(value, self._address(array, row, self._block), align=8)

    def scatter(self, array: str, memory: Memory, mask: Raw, columns: Raw) -> None:
        first = self.lane(columns, 0)
        consecutive = self.builder.icmp_unsigned("==", (self.lane(columns, -1) - first).value, I64(self.width - 1))
        (places := self.memory(1, "bits", cold=True))[0] = columns
        self._copy(array, memory, mask, consecutive, first, lambda lane, _: places.element(0, lane))

    def append(self, array: str, memory: Memory, mask: Raw, column: Index) -> None:
        self._copy(array, memory, mask, ELEMENTS["mask"](1), column, lambda _, rank: (rank + column).value)

    def _copy(
        self,
        array: str,
        memory: Memory,
        mask: Raw,
        consecutive: ir.Value,
        first: Index,
        column_of: Callable[[ir.Value, Scalar], ir.Value],
    ) -> None:
        """A whole block at once, or else lane by lane, which is as quick as AVX-512's own instructions for it."""
        builder, count, left = self.builder, self.count(mask), self.variable(Scalar(self.builder, self._bits(mask)))
        whole = builder.and_(consecutive, builder.icmp_unsigned("==", count.value, I64(self.width)))
        with builder.if_else(whole) as (at_once, singly):
            with at_once:
                for row in self.each(memory.count):
                    builder.store(memory[row], self._address(array, row, first), align=8)
            with singly:
                for rank in self.each(count):
                    lane = builder.cttz(bits := left[0].value, ELEMENTS["mask"](1))
                    left[0] = Scalar(builder, builder.and_(bits, builder.sub(bits, I64(1))))
                    column = Scalar(builder, column_of(lane, rank))
                    for row in range(memory.count) if memory.count <= UNROLL_COPY else self.each(memory.count):
                        builder.store(memory.element(row, lane), self._address(array, row, column))

    def prefetch(self, array: str, row: Index, column: Index) -> None:
        for offset in range(0, self.width, CACHE_LINE):
            address = self._address(array, row, column + offset)
            self._intrinsic("llvm.prefetch.p0", ir.VoidType(), address, I32(1), I32(3), I32(1))

    def count(self, mask: Raw) -> Index:
        return Scalar(self.builder, self.builder.ctpop(self._bits(mask)))

    def gather(self, array: str, row: Index, columns: Raw) -> Raw:
        addresses = self.builder.gep(self._address(array, row, 0), [columns], source_etype=I64)
        addresses.type = ir.VectorType(POINTER, self.width)
        name = f"llvm.masked.gather.v{self.width}f64.v{self.width}p0"
        return self._intrinsic(name, self.vectors["real"], addresses, self.spread(1, "mask"), self.spread(0, "real"))

    def read(self, array: str, row: Index, column: Index) -> Raw:
        return self._splat(self.builder, self.builder.load(self._address(array, row, column), typ=ELEMENTS["real"]))

    def lookup(self, array: str, column: Index) -> Index:
        return Scalar(self.builder, self.builder.load(self._address(array, 0, column), typ=I64))

    def lane(self, value: Raw, position: int) -> Index:
        return Scalar(self.builder, self.builder.extract_element(value, I32(position % self.width)))

    def least(self, value: Raw) -> Index:
        whole = self.builder.fptosi(value, ir.VectorType(I32, self.width))
        least = self._intrinsic(f"llvm.vector.reduce.smin.v{self.width}i32", I32, whole)
        return Scalar(self.builder, self.builder.sext(least, I64))

    def any(self, mask: Raw) -> Index:
        return Scalar(self.builder, self.builder.zext(self._any(mask), I64))
