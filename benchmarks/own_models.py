"""Models as a user would write them, outside the package."""

from gamesweep import Contest, Rule, logit, parameter, proportional, where


class Minority(Contest):
    players: int = 5
    actions = ("left", "right")

    def winning(self, choices):
        return 2 * sum(choices) < self.players


class RothErev(Rule):
    forgetting: float = parameter(0.05, 0, 1)
    experimentation: float = parameter(0.1, 0, 1)

    def start(self, state, seat):
        state.w = seat.each(1.0)

    def probabilities(self, state):
        return proportional(state.w)

    def update(self, state, seen):
        share = where(seen.chosen, 1 - self.experimentation, self.experimentation)
        state.w = (1 - self.forgetting) * state.w + share * seen.payoff + 0.01


class MyAL1(Rule):
    lambda_: float = parameter(1.0, 0, fit=(0, 50))
    phi: float = parameter(0.1, 0, 1)
    psi: float = parameter(1.0, 0)

    def start(self, state, seat):
        state.w = seat.each(0.0)

    def probabilities(self, state):
        return logit(self.lambda_ * state.w)

    def update(self, state, seen):
        state.w = (1 - self.phi) * state.w + where(seen.chosen, self.psi * seen.payoff, 0)
