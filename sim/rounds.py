"""The simulator's kernel: one block of replicates, played for a stretch of rounds.

Its arguments are `table` (a column of inputs per cell), `identity` (each lane's cell, random key and replicate
number), `carried` (whatever a run needs to go on), `running`, `out`, the rounds from `first` up to `last`, and `rules`,
which says which of its bench's rules each seat holds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from gamesweep.sim import random
from gamesweep.sim.lanes import Lanes, Value, minimum, where
from gamesweep.sim.lanes.machine import Index, Kind, current
from gamesweep.sim.lanes.values import Rows, lift
from gamesweep.sim.learner import Learner
from gamesweep.sim.match import Bench, End, Match
from gamesweep.sim.rule import Feedback, Policy, Rule, Seat
from gamesweep.sim.stage import Stage

# Decaying state would become subnormal, which is many times slower; so every so often the tiniest becomes 0.
FLUSH_PERIOD, TINY = 128, 1e-150


@dataclass(frozen=True)
class Player:
    """Where one seat's values lie. Its indices may be known only at run time."""

    seat: Index
    bench: Bench
    learner: Learner
    rule: Rule  # holding this seat's lanes
    inputs: Index
    state: Index
    actions: Index


class Block:
    def __init__(self, match: Match) -> None:
        self.match, self.machine, self.carried = match, current(), list[Rows]()
        players, actions = match.game.players, sum(bench.actions for bench in match.seats)
        self.random = self._carry(2, "bits")
        self.state = self._carry(sum(bench.state for bench in match.seats))
        self.running, self.choices = Rows(1, "mask"), self._carry(players)
        self.anchors, self.calm = (self._carry(size * match.convergence, cold=True) for size in (actions, 1))
        summed = [name for name in ("outcomes", "payoff", "changes", "played", "wins") if name in match.outputs]
        self.totals = {name: self._carry(_size(match.outputs[name]), cold=True) for name in summed}
        self.inputs = Rows(len(match.shared) + sum(map(match.seat_rows, match.seats)))

    def _carry(self, count: int, kind: Kind = "real", cold: bool = False) -> Rows:
        self.carried.append(Rows(count, kind, cold))
        return self.carried[-1]

    def _identity(self, row: int) -> Lanes:
        return Lanes(self.machine.load("identity", row, "bits"), "bits")

    def fetch_inputs(self) -> None:
        machine, cells = self.machine, self._identity(0)
        cell = machine.first(cells.raw)
        for row in machine.each(self.inputs.count):
            self.inputs[row] = Lanes(machine.read("table", row, cell))
        for _ in machine.when_any((cells != cell).raw):
            for row in machine.each(self.inputs.count):
                self.inputs[row] = Lanes(machine.gather("table", row, cells.raw))
        self.shared = {name: self.inputs[row] for row, name in enumerate(self.match.shared)}
        self.game = self.match.game.bind({name: self.shared[f"game.{name}"] for name in self.match.game.numbers()})

    def carried_rows(self) -> Iterator[tuple[Rows, Index, Index]]:
        first = 0
        for rows in self.carried:
            for row in self.machine.each(rows.count):
                yield rows, row, first + row
            first += rows.count

    def players(self) -> Iterator[Player]:
        machine, match = self.machine, self.match
        inputs, state, actions = len(match.shared), 0, 0
        for bench in match.benches:
            for place in machine.each(bench.count):
                seat, own = bench.first + place, inputs + place * match.seat_rows(bench)
                rows = own, state + place * bench.state, actions + place * bench.actions
                for case in machine.cases(machine.lookup("rules", seat), len(bench.learners)):
                    learner = bench.learners[case]
                    numbers = {name: self.inputs[own + row] for row, name in enumerate(learner.rule.numbers())}
                    yield Player(seat, bench, learner, learner.rule.bind(numbers), *rows)
            inputs += bench.count * match.seat_rows(bench)
            state += bench.count * bench.state
            actions += bench.count * bench.actions

    def _policy(self, player: Player) -> Policy:
        return Policy(player.rule, player.learner.recall(self.state, player.state), self.match.errors)

    def start(self) -> None:
        for rows in self.carried:
            rows.fill(0)
        random.seed(self.random, self._identity(1), self._identity(2))
        self.choices.fill(-1.0)
        self.totals["changes"].fill(-1.0)  # the first choice will be counted, and differs from none
        self.anchors.fill(math.inf)
        for player in self.players():
            seat = Seat(self.game, player.bench.first, self.shared.__getitem__)
            player.learner.start(player.rule, seat, self.state, player.state)
            for row in self.machine.each(self.match.agents * len(player.learner.columns)):
                given = self.inputs[player.inputs + player.bench.parameters + 1 + row]
                self.state[player.state + row] = where(given != given, self.state[player.state + row], given)

    def choose(self) -> tuple[Rows, Lanes]:
        """Every seat's next choice, and whether the probabilities behind them have converged."""
        machine, players = self.machine, self.game.players
        uniforms, choices = Rows(players + 1), Rows(players)
        for pair in machine.each((players + 1) // 2):
            uniforms[pair * 2], uniforms[pair * 2 + 1] = random.two_uniforms(self.random)
        now, still = Rows(self.anchors.count), Rows(1, "mask")
        now.fill(0.0)
        still[0] = True
        for player in self.players():
            policy = self._policy(player)
            choices[player.seat] = policy.draw(uniforms[player.seat])
            for action in machine.each(self.match.convergence * _watched(player.bench)):
                row = player.actions + action
                now[row] = policy.internal.at(action)
                still[0] &= abs(now[row] - self.anchors[row]) < self.shared["stop.tolerance"]
        if not self.match.convergence:
            return choices, lift(False)
        for row in machine.each(now.count):
            self.anchors[row] = where(still[0], self.anchors[row], now[row])
        self.calm[0] = where(still[0], self.calm[0] + 1.0, 0.0)
        return choices, self.calm[0] >= self.shared["stop.window"]

    def exhausted(self, rounds: Lanes) -> Lanes:
        if not self.match.exhaustion:
            return lift(False)
        spent = self.shared["stop.cost"] * rounds - self.shared["stop.energy"]
        return self.totals["payoff"].per_action().min() <= spent

    def _write(self, name: str, row: Index, lanes: Lanes, value: Value) -> None:
        row = self.match.outputs[name].start + row
        self.machine.store("out", row, where(lanes, value, Lanes(self.machine.load("out", row, "real"))).raw)

    def record(self, lanes: Lanes, rounds: Lanes, end: Lanes) -> None:
        """Write the outputs of some lanes. Lanes that have ended play on, unread, until their block stops."""
        valid = Rows(1)
        valid[0] = abs(self.totals["payoff"].per_action().sum()) < math.inf
        for player in self.players():
            policy = self._policy(player)
            valid[0] *= policy.valid()
            for action in self.machine.each(("p" in self.match.outputs) * player.bench.actions):
                self._write("p", player.actions + action, lanes, policy.internal.at(action))
        self._write("rounds", 0, lanes, rounds)
        self._write("end", 0, lanes, where(valid[0], end, End.INVALID))
        for name, rows in self.totals.items():
            for row in self.machine.each(rows.count):
                self._write(name, row, lanes, rows[row])
        for name, first, size, _ in self._histograms():
            self._write(name, first + (size - 1), lanes, rounds - self.totals[name].per_action(first, size - 1).sum())
        self.running[0] &= ~lanes | (end == End.RUNNING)

    def play(self, choices: Rows, number: Lanes) -> None:
        stage = Stage(self.game, list(choices.per_action()))
        self._count(stage, choices)
        for player in self.players():
            seen = Feedback(self.game, player.bench.first, partial(self._fact, stage, player, number))
            player.learner.update(player.rule, seen, self.state, player.state)

    def _fact(self, stage: Stage, player: Player, number: Lanes, name: str) -> Lanes:
        if name == "round":
            return number + self.inputs[player.inputs + player.bench.parameters] if self.match.agents else number
        return self.shared[name] if name in self.shared else stage.fact(name, player.seat, player.bench.first)

    def _histograms(self) -> Iterator[tuple[str, Index, int, Index | None]]:
        """Counts that add up to the rounds played, so that the last of each need not be kept; and whose they are."""
        yield "outcomes", 0, self.totals["outcomes"].count, None
        first = 0
        for bench in self.match.benches if "played" in self.totals else ():
            for place in self.machine.each(bench.count):
                yield "played", first + place * bench.actions, bench.actions, bench.first + place
            first += bench.count * bench.actions

    def _count(self, stage: Stage, choices: Rows) -> None:
        each, totals = self.machine.each, self.totals
        for name, first, size, seat in self._histograms():
            value = stage.outcome if seat is None else choices[seat]
            for kind in each(size - 1):
                _increment(totals[name], first + kind, value == kind)
        for seat in each(choices.count):
            totals["payoff"][seat] += stage.payoffs.at(seat)
            _increment(totals["changes"], seat, choices[seat] != self.choices[seat])
            self.choices[seat] = choices[seat]
        if "wins" in totals:
            best = stage.payoffs.max()
            alone = (stage.payoffs == best).sum() == 1.0
            for seat in each(choices.count):
                _increment(totals["wins"], seat, alone & (stage.payoffs.at(seat) == best))

    def flush(self) -> None:
        for row in self.machine.each(self.state.count):
            self.state[row] = where(abs(self.state[row]) < TINY, 0.0, self.state[row])


def _size(rows: slice) -> int:
    return rows.stop - rows.start


def _watched(bench: Bench) -> int:
    """Of two probabilities, one moves exactly as far as the other."""
    return 1 if bench.actions == 2 else bench.actions


def _increment(rows: Rows, row: Index, lanes: Lanes) -> None:
    rows[row] = where(lanes, rows[row] + 1.0, rows[row])


def play_rounds(match: Match) -> None:
    """Step t looks at the runs after t rounds, records those that end there, and plays round t + 1."""
    machine = current()
    first, last = machine.integer("first"), machine.integer("last")
    for _ in machine.blocks(machine.integer("lanes")):
        block = Block(match)
        block.fetch_inputs()
        for resumed in machine.cases(machine.integer("resumed"), 2):
            if resumed:
                for rows, row, position in block.carried_rows():
                    rows[row] = Lanes(machine.load("carried", position, rows.kind), rows.kind)
            else:
                block.start()
        block.running[0] = Lanes(machine.load("running", 0, "real"))
        max_rounds = block.shared["max_rounds"]
        due = minimum(max_rounds, machine.integer("snapshot"))
        for step in machine.each(last - first):
            for _ in machine.when_multiple(first + step, FLUSH_PERIOD):
                block.flush()
            rounds = lift(first + step)
            choices, converged = block.choose()
            exhausted = block.exhausted(rounds)
            reporting = block.running[0] & (exhausted | converged | (rounds >= due))
            for _ in machine.when_any(reporting.raw):
                end = where(converged, End.CONVERGED, where(rounds >= max_rounds, End.MAX_ROUNDS, End.RUNNING))
                block.record(reporting, rounds, where(exhausted, End.EXHAUSTED, end))
            if machine.none(block.running[0].raw):
                break
            block.play(choices, rounds + 1.0)
        machine.store("running", 0, (1.0 * block.running[0]).raw)
        for _ in machine.when_any(block.running[0].raw):
            for rows, row, position in block.carried_rows():
                machine.store("carried", position, rows[row].raw)
