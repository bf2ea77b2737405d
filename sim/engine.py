"""Runs replicates to their end: an epoch of rounds at a time, packing the survivors so that no lane idles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gamesweep.sim.lanes.kernel import DebugKernel, Kernel, aligned, build
from gamesweep.sim.match import Match
from gamesweep.sim.rounds import Block, play_rounds

WIDTH = 16  # two AVX-512 registers a value: one leaves the processor waiting on itself, and four overflow the registers
FIRST_EPOCH = 128
NEVER = 2**52


@dataclass(frozen=True)
class Engine:
    """A match, compiled. It is plain data, and the same replicate gives the same bits in any company."""

    kernel: Kernel | DebugKernel
    outputs: Mapping[str, slice]
    players: int
    carried_rows: int
    stops_early: bool

    @staticmethod
    def of(match: Match, width: int = WIDTH, debug: bool = False) -> "Engine":
        models = [match.game, *(learner.rule for bench in match.benches for learner in bench.learners)]
        trusted = all(model.is_built_in() for model in models)
        kernel = build(partial(play_rounds, match), width, debug=debug, trusted=trusted)
        carried = sum(rows.count for rows in Block(match).carried)
        return Engine(kernel, match.outputs, match.game.players, carried, match.exhaustion or match.convergence)

    @property
    def output_rows(self) -> int:
        return max(rows.stop for rows in self.outputs.values())

    def run(self, table: np.ndarray, identity: np.ndarray, rules: np.ndarray | None = None) -> np.ndarray:
        """Each lane's outputs, a column a lane. `identity` has each lane's column of `table`, key and replicate."""
        *_, final = self.snapshots(table, identity, rules)
        return final

    def snapshots(
        self, table: np.ndarray, identity: np.ndarray, rules: np.ndarray | None = None, rounds: Sequence[int] = ()
    ) -> Iterator[np.ndarray]:
        """The outputs after each of `rounds`, then the final ones. Each may be overwritten by the next."""
        count, width = identity.shape[1], self.kernel.width
        rules = np.zeros((1, self.players), np.int64) if rules is None else rules.astype(np.int64).reshape(1, -1)
        finish = int(table[0].max()) + 1  # the first row is max_rounds
        if count % width:
            identity = identity.take(_padded(np.arange(count), width), axis=1)
        final = out = aligned(self.output_rows, identity.shape[1])
        carried = aligned(self.carried_rows, identity.shape[1])
        running = np.ones((1, identity.shape[1]))
        lanes, first = np.arange(count), 0  # the replicates now in play
        for snapshot in (*rounds, NEVER):
            while first < min(snapshot + 1, finish) and lanes.size:
                last = min(snapshot + 1, finish, max(FIRST_EPOCH, first * 3 // 2) if self.stops_early else finish)
                arrays = {"table": table, "identity": identity, "rules": rules, "carried": carried, "running": running}
                self.kernel(
                    **arrays, out=out, lanes=running.size, first=first, last=last, resumed=first > 0, snapshot=snapshot
                )
                first, survivors = last, np.flatnonzero(running[0, : lanes.size])
                packing = -(-survivors.size // width) * width < 0.95 * running.size
                if out is not final and (packing or last in (snapshot + 1, finish)):
                    final[:, lanes] = out[:, : lanes.size]
                if packing:
                    kept, lanes = _padded(survivors, width), lanes[survivors]
                    identity, out = identity.take(kept, axis=1), aligned(self.output_rows, kept.size)
                    carried, running = _columns(carried, kept), np.ones((1, kept.size))
            yield final[:, :count]


def _columns(array: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Row by row, since `take` would first copy the whole of an array with padded rows."""
    taken = aligned(len(array), kept.size)
    for row, into in zip(array, taken) if kept.size else ():
        row.take(kept, out=into, mode="clip")
    return taken


def _padded(lanes: np.ndarray, width: int) -> np.ndarray:
    """Whole blocks, the last filled up with copies of its final lane."""
    return np.concatenate([lanes, lanes[-1:].repeat(-lanes.size % width)])
