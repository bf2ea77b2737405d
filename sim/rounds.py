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
from gamesweep.sim.lanes import Lanes, Value, floor, minimum, where
from gamesweep.sim.lanes.machine import Index, Kind, current
from gamesweep.sim.lanes.values import Rows, convert, lift
from gamesweep.sim.learner import Learner
from gamesweep.sim.match import Bench, End, Match
from gamesweep.sim.rule import Feedback, Policy, Rule, Seat
from gamesweep.sim.stage import Stage
from gamesweep.sim.tallies import Tallies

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
    anchors: Index


class Block:
    def __init__(self, match: Match) -> None:
        self.match, self.machine, self.carried = match, current(), list[Rows]()
        # Beyond two players with two actions the registers overflow, and LLVM spills worse than plain memory serves.
        self.cold = [bench.actions for bench in match.seats] != [2, 2]
        self.random = self._carry(2, "bits", may_be_cold=False)
        self.alarm = Rows(1, cold=True)  # the next round at which a run needs a look; infinite once it has ended
        learning = any(learner.learns for bench in match.benches for learner in bench.learners)
        self.state = self._carry(sum(bench.state for bench in match.seats), may_be_cold=learning)
        self.previous = self._carry(match.game.players, "real" if self.cold else "mask")  # two actions fit in a bit
        self.anchors = self._carry(sum(map(_watched, match.seats)) * match.convergence)
        self.calm, self.tallies = self._carry(match.convergence), Tallies(match, self._carry)
        # Lanes that have ended play on, unread, until their block stops; what they ended with is kept here.
        self.kept_state, self.kept_ending = Rows(self.state.count, cold=True), Rows(2, cold=True)
        self.kept_tallies = Tallies(match, partial(Rows, cold=True))
        self.inputs = Rows(len(match.shared) + sum(map(match.seat_rows, match.seats)))

    def _carry(self, count: int, kind: Kind = "real", may_be_cold: bool = True) -> Rows:
        self.carried.append(Rows(count, kind, self.cold and may_be_cold))
        return self.carried[-1]

    def _identity(self, row: int) -> Lanes:
        return Lanes(self.machine.load("identity", row, "bits"), "bits")

    def fetch_inputs(self) -> None:
        machine, cells = self.machine, self._identity(0)
        ends = machine.lane(cells.raw, 0), machine.lane(cells.raw, -1)
        for row in machine.each(self.inputs.count):  # gathering is slow, and most blocks hold one cell or two
            self.inputs[row] = where(cells == ends[0], *(Lanes(machine.read("table", row, cell)) for cell in ends))
        for _ in machine.when_any(((cells != ends[0]) & (cells != ends[1])).raw):
            for row in machine.each(self.inputs.count):
                self.inputs[row] = Lanes(machine.gather("table", row, cells.raw))
        self.shared = {name: self.inputs[row] for row, name in enumerate(self.match.shared)}
        self.game = self.match.game.bind({name: self.shared[f"game.{name}"] for name in self.match.game.numbers()})

    def carried_rows(self) -> Iterator[tuple[Rows, Index, Index, Kind]]:
        """Each with its row in the argument `carried`, and the kind that it has there."""
        first = 0
        for rows in self.carried:
            for row in self.machine.each(rows.count):
                yield rows, row, first + row, "bits" if rows.kind == "bits" else "real"
            first += rows.count

    def players(self) -> Iterator[Player]:
        machine, match = self.machine, self.match
        inputs, state, actions, anchors = len(match.shared), 0, 0, 0
        for bench in match.benches:
            for place in machine.each(bench.count):
                seat, own = bench.first + place, inputs + place * match.seat_rows(bench)
                rows = (
                    own,
                    state + place * bench.state,
                    actions + place * bench.actions,
                    anchors + place * _watched(bench),
                )
                for case in machine.cases(machine.lookup("rules", seat), len(bench.learners)):
                    learner = bench.learners[case]
                    numbers = {name: self.inputs[own + row] for row, name in enumerate(learner.rule.numbers())}
                    yield Player(seat, bench, learner, learner.rule.bind(numbers), *rows)
            inputs += bench.count * match.seat_rows(bench)
            state += bench.count * bench.state
            actions += bench.count * bench.actions
            anchors += bench.count * _watched(bench)

    def _policy(self, player: Player, state: Rows) -> Policy:
        return Policy(player.rule, player.learner.recall(state, player.state), self.match.errors)

    def start(self) -> None:
        for rows in self.carried:
            rows.fill(0)
        random.seed(self.random, self._identity(1), self._identity(2))
        self.anchors.fill(math.inf)
        for player in self.players():
            seat = Seat(self.game, player.bench.first, self.shared.__getitem__)
            player.learner.start(player.rule, seat, self.state, player.state)
            for row in self.machine.each(self.match.agents * len(player.learner.columns)):
                given = self.inputs[player.inputs + player.bench.parameters + 1 + row]
                self.state[player.state + row] = where(given != given, self.state[player.state + row], given)

    def choose(self) -> Rows:
        """Every seat's next choice. Also counts the rounds for which the probabilities behind them have kept still."""
        machine, players = self.machine, self.game.players
        uniforms, choices = Rows(players + 1), Rows(players)
        for pair in machine.each((players + 1) // 2):
            uniforms[pair * 2], uniforms[pair * 2 + 1] = random.two_uniforms(self.random)
        now, still = Rows(self.anchors.count), Rows(1, "mask")
        still[0] = True
        for player in self.players():
            policy = self._policy(player, self.state)
            choices[player.seat] = policy.draw(uniforms[player.seat])
            for action in machine.each(self.match.convergence * _watched(player.bench)):
                row = player.anchors + action
                now[row] = policy.internal.at(action)
                still[0] &= abs(now[row] - self.anchors[row]) < self.shared["stop.tolerance"]
        for row in machine.each(now.count):
            self.anchors[row] = where(still[0], self.anchors[row], now[row])
        if self.match.convergence:
            self.calm[0] = where(still[0], self.calm[0] + 1.0, 0.0)
        return choices

    def inspect(self, choices: Rows, rounds: Lanes, snapshot: Index) -> None:
        """End the runs that are over, and work out for the others the earliest round at which they could be."""
        shared, running = self.shared, self.alarm[0] < math.inf
        end = where(rounds >= shared["max_rounds"], End.MAX_ROUNDS, End.RUNNING)
        safe = minimum(shared["max_rounds"], snapshot) - rounds
        if self.match.convergence:
            end = where(self.calm[0] >= shared["stop.window"], End.CONVERGED, end)
            safe = minimum(safe, shared["stop.window"] - self.calm[0])
        if self.match.exhaustion:
            earned = self.tallies.rows["payoff"].per_action().min()
            energy = shared["stop.energy"] + earned - shared["stop.cost"] * rounds
            drain = shared["stop.cost"] - shared["worst_payoff"]
            end = where(energy <= 0.0, End.EXHAUSTED, end)
            safe = minimum(where(drain > 0.0, floor(energy / drain), safe), safe)
        for _ in self.machine.when_any((kept := running & ((end != End.RUNNING) | (rounds == snapshot))).raw):
            self._keep(kept, rounds, end)
        self.alarm[0] = where(running & (end == End.RUNNING), rounds + safe, math.inf)
        for seat in self.machine.each(choices.count):  # the first choice is no change
            first = convert(choices[seat], self.previous.kind)
            self.previous[seat] = where(rounds == 0.0, first, self.previous[seat])

    def _keep(self, lanes: Lanes, rounds: Lanes, end: Lanes) -> None:
        """Only copies: runs end one by one, so in a block of short runs this happens many times."""
        pairs = [(self.state, self.kept_state), *zip(self.tallies.rows.values(), self.kept_tallies.rows.values())]
        for live, kept in pairs:
            for row in self.machine.each(live.count):
                kept[row] = where(lanes, live[row], kept[row])
        for row, value in enumerate((rounds, end)):
            self.kept_ending[row] = where(lanes, value, self.kept_ending[row])

    def write(self, lanes: Lanes) -> None:
        """The outputs of the lanes that were kept."""

        def write(name: str, row: Index, value: Value) -> None:
            row = self.match.outputs[name].start + row
            self.machine.store("out", row, where(lanes, value, Lanes(self.machine.load("out", row, "real"))).raw)

        valid, (rounds, end) = Rows(1), self.kept_ending.per_action()
        valid[0] = abs(self.kept_tallies.rows["payoff"].per_action().sum()) < math.inf
        for player in self.players():
            policy = self._policy(player, self.kept_state)
            valid[0] *= policy.valid()
            for action in self.machine.each(("p" in self.match.outputs) * player.bench.actions):
                write("p", player.actions + action, policy.internal.at(action))
        write("rounds", 0, rounds)
        write("end", 0, where(valid[0], end, End.INVALID))
        self.kept_tallies.complete(rounds)
        for name, rows in self.kept_tallies.rows.items():
            for row in self.machine.each(rows.count * (name in self.match.outputs)):
                write(name, row, rows[row])

    def play(self, choices: Rows, number: Lanes) -> None:
        stage = Stage(self.game, list(choices.per_action()))
        self.tallies.count(stage, choices, self.previous)
        for player in self.players():
            seen = Feedback(self.game, player.bench.first, partial(self._fact, stage, player, number))
            player.learner.update(player.rule, seen, self.state, player.state)

    def _fact(self, stage: Stage, player: Player, number: Lanes, name: str) -> Lanes:
        if name == "round":
            return number + self.inputs[player.inputs + player.bench.parameters] if self.match.agents else number
        return self.shared[name] if name in self.shared else stage.fact(name, player.seat, player.bench.first)

    def flush(self) -> None:
        for player in self.players():
            for row in self.machine.each(player.learner.learns * len(player.learner.columns)):
                value = self.state[player.state + row]
                self.state[player.state + row] = where(abs(value) < TINY, 0.0, value)


def _watched(bench: Bench) -> int:
    """Of two probabilities, one moves exactly as far as the other."""
    return 1 if bench.actions == 2 else bench.actions


def play_rounds(match: Match) -> None:
    """Step t looks at the runs after t rounds, keeps those that end there, and plays round t + 1."""
    machine = current()
    first, last = machine.integer("first"), machine.integer("last")
    for _ in machine.blocks(machine.integer("lanes")):
        block = Block(match)
        block.fetch_inputs()
        for resumed in machine.cases(machine.integer("resumed"), 2):
            if resumed:
                for rows, row, position, kind in block.carried_rows():
                    rows[row] = Lanes(machine.load("carried", position, kind), kind)
            else:
                block.start()
        block.alarm[0] = where(Lanes(machine.load("running", 0, "real")), 0.0, math.inf)
        block.kept_ending[0] = -1.0
        for step in machine.each(last - first):
            for _ in machine.when_multiple(first + step, FLUSH_PERIOD):
                block.flush()
            rounds, choices = lift(first + step), block.choose()
            for _ in machine.when_any((rounds >= block.alarm[0]).raw):
                block.inspect(choices, rounds, machine.integer("snapshot"))
                machine.stop_unless((block.alarm[0] < math.inf).raw)
            block.play(choices, rounds + 1.0)
        for _ in machine.when_any((kept := block.kept_ending[0] >= 0.0).raw):
            block.write(kept)
        machine.store("running", 0, convert(running := block.alarm[0] < math.inf, "real").raw)
        for _ in machine.when_any(running.raw):
            for rows, row, position, kind in block.carried_rows():
                machine.store("carried", position, convert(rows[row], kind).raw)
