"""Replicates of the cells of a grid: a line is a cell, and a unit is one run."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gamesweep.sim.engine import Engine
from gamesweep.sim.errors import GamesweepError
from gamesweep.sim.match import Match
from gamesweep.sweeps.cells import Cells, batch_lanes, round_cost
from gamesweep.sweeps.job import Columns, Job, shelf_name
from gamesweep.sweeps.spans import Spans

Measures = dict[str, list[int]]  # the rows of output that a measure is the mean of


def measures(match: Match) -> Measures:
    """Probabilities and play are given per player in two-player games, and wherever players' actions differ."""
    game, rows = match.game, {name: range(span.start, span.stop) for name, span in match.outputs.items()}
    labels = [game.actions_of(seat) for seat in range(game.players)]
    alike, found = all(own == labels[0] for own in labels), []
    for name in ("p", "played"):
        own = np.split(np.array(rows[name]), np.cumsum([len(actions) for actions in labels])[:-1])
        if alike:
            found += [(f"{name}_{label}", list(pooled)) for label, *pooled in zip(labels[0], *own)]
        if game.players == 2 or not alike:
            found += [(f"{name}{s + 1}_{a}", [row]) for s in range(game.players) for a, row in zip(labels[s], own[s])]
    found += [(label, [row]) for label, row in zip(game.outcomes(), rows["outcomes"])]
    for name in ("payoff", "changes"):
        found += [(name, list(rows[name])), *((f"{name}{seat + 1}", [row]) for seat, row in enumerate(rows[name]))]
    name, uses = Counter([*(name for name, _ in found), "key", "index", "rounds", "end"]).most_common(1)[0]
    if uses > 1:
        raise GamesweepError(f"game: two measures would be called {name}; give the actions or outcomes other names")
    return {name: [int(row) for row in own] for name, own in found}


class SweepJob(Job):
    """Stores the rounds played, why the run ended, and the measures that are no mean of other measures."""

    def __init__(self, match: Match, cells: Cells, engine: Engine, snapshots: Sequence[int] = ()) -> None:
        self.cells, self.engine, self.snapshots = cells.with_payoff_range(match), engine, tuple(snapshots)
        rules = [bench.learners[0].rule for bench in match.seats]
        seats = [f"player{seat + 1}.{name}" for seat, rule in enumerate(rules) for name in rule.numbers()]
        self.inputs = [*match.shared, *seats]
        structure = repr([match.game.structure(), *(rule.structure() for rule in rules)])
        # How long a run may last does not enter its stream, so a longer run extends a shorter one.
        self.streams = cells.keys(structure, ["seed", *(n for n in match.shared if n.startswith("game.")), *seats])
        self.keys = self.cells.keys(self.streams, [name for name in match.shared if not name.startswith("game.")])

        every = measures(match)
        self.sources = [name for name, rows in match.outputs.items() for _ in range(rows.start, rows.stop)]
        single = {rows[0]: name for name, rows in every.items() if len(rows) == 1}
        self.means = {name: [single[r] for r in rows] for name, rows in every.items() if single.keys() >= set(rows)}
        self.means = {name: self.means.get(name, [name]) for name in every}
        self.stored = {name: every[name] for name, parts in self.means.items() if parts == [name]}
        self.traced = {name: rows for name, rows in every.items() if name.startswith("p_")}
        self.traced = self.traced or {name: rows for name, rows in every.items() if self.sources[rows[0]] == "p"}

        self.shelf = shelf_name("sweep", engine.kernel.fingerprint, self.stored, self.snapshots)
        self.cost = round_cost(match) * float(cells.columns["max_rounds"].max())
        rows = engine.carried_rows + engine.output_rows + len(self.snapshots) * len(self.traced)
        self.batch, self.grain = batch_lanes(self.cost, rows), engine.kernel.width

    def prepare(self) -> None:
        self.engine.kernel.prepare()

    def run(self, spans: Spans) -> Columns:
        cell = np.arange(spans.line.size).repeat(spans.length)
        identity = np.empty((3, spans.size), np.uint64)
        identity[0], identity[1], identity[2] = cell, self.streams[spans.line][cell], spans.units()[1]
        states = self.engine.snapshots(self.cells.table(self.inputs, spans.line), identity, rounds=self.snapshots)
        path = {
            f"{name}@{rounds}": _mean(out, rows).copy()
            for rounds, out in zip(self.snapshots, states)
            for name, rows in self.traced.items()
        }
        out = next(states)
        columns = {"rounds": out[0].astype(np.int64), "end": out[1].astype(np.int8)}
        divisors = {"p": 1.0, "changes": np.maximum(out[0] - 1, 1)}  # all else is a sum over the rounds
        for name, rows in self.stored.items():
            columns[name] = _mean(out, rows) / divisors.get(self.sources[rows[0]], out[0])
        return columns | path


def _mean(out: np.ndarray, rows: list[int]) -> np.ndarray:
    return out[rows].cumsum(axis=0)[-1] / len(rows) if len(rows) > 1 else out[rows[0]]  # cumsum has one order
