"""What the kernel counts as it plays. It keeps as few counts as will do, and derives the rest when a run is over."""

from collections.abc import Callable, Iterator

from gamesweep.sim.lanes import Lanes
from gamesweep.sim.lanes.machine import Index, current
from gamesweep.sim.lanes.values import Rows, convert
from gamesweep.sim.match import Match
from gamesweep.sim.stage import Stage


class Tallies:
    """Rows by output. The last count of a histogram is implied by the rounds, and a table's edges by its margins."""

    def __init__(self, match: Match, allocate: Callable[[int], Rows]) -> None:
        self.match, self.joint = match, match.game.counts_joint_actions()
        sizes = {name: rows.stop - rows.start for name, rows in match.outputs.items()}
        if self.joint:
            sizes["played"] = sum(bench.actions for bench in match.seats)
        names = ("outcomes", "payoff", "changes", "played", "wins")
        self.rows = {name: allocate(sizes[name]) for name in names if name in sizes}

    def _histograms(self) -> Iterator[tuple[Rows, Index, int, Index | None]]:
        """Each one's rows, first row and size, and the seat whose choices it counts, if it does not count outcomes."""
        if not self.joint:
            yield self.rows["outcomes"], 0, self.rows["outcomes"].count, None
        first = 0
        for bench in self.match.benches if "played" in self.rows else ():
            for place in current().each(bench.count):
                yield self.rows["played"], first + place * bench.actions, bench.actions, bench.first + place
            first += bench.count * bench.actions

    def count(self, stage: Stage, choices: Rows, previous: Rows) -> None:
        each, rows = current().each, self.rows
        for counts, first, size, seat in self._histograms():
            value = stage.outcome if seat is None else choices[seat]
            for kind in each(size - 1):
                counts[first + kind] += value == kind
        if self.joint:
            height, width = (bench.actions for bench in self.match.seats)
            for row in each(height - 1):
                for column in each(width - 1):
                    rows["outcomes"][row * width + column] += (choices[0] == row) & (choices[1] == column)
        for seat in each(choices.count):
            rows["payoff"][seat] += stage.payoffs.at(seat)
            choice = convert(choices[seat], previous.kind)
            rows["changes"][seat] += choice ^ previous[seat] if previous.kind == "mask" else choice != previous[seat]
            previous[seat] = choice
        if "wins" in rows:
            best = stage.payoffs.max()
            alone = (stage.payoffs == best).sum() == 1.0
            for seat in each(choices.count):
                rows["wins"][seat] += alone & (stage.payoffs.at(seat) == best)

    def complete(self, rounds: Lanes) -> None:
        for counts, first, size, _ in self._histograms():
            counts[first + (size - 1)] = rounds - counts.per_action(first, size - 1).sum()
        if self.joint:
            height, width = (bench.actions for bench in self.match.seats)
            table, played = self.rows["outcomes"], self.rows["played"]
            for row in range(height - 1):
                table[row * width + width - 1] = played[row] - table.per_action(row * width, width - 1).sum()
            for column in range(width):
                above = sum(table[row * width + column] for row in range(height - 1))
                table[(height - 1) * width + column] = played[height + column] - above
