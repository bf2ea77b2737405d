"""The stag hunt with errors of 0.3 in Mesa and in Axelrod, and fictitious play in Nashpy."""

import axelrod
import mesa
import nashpy
import numpy as np

MU, STAG = 0.3, 4.0


class Hunter(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.p, self.earned, self.hunts = 0.5, [0.0, 0.0], False

    def choose(self):
        self.hunts = self.random.random() < self.p * (1 - 2 * MU) + MU

    def learn(self, together):
        self.earned[self.hunts] += STAG * together if self.hunts else 1
        self.p += self.earned[self.hunts] / (STAG * self.model.steps) * (self.hunts - self.p)


class Hunt(mesa.Model):
    def __init__(self, seed):
        super().__init__(seed=seed)
        self.first, self.second = Hunter(self), Hunter(self)

    def step(self):
        self.agents.do("choose")
        self.agents.do("learn", self.first.hunts and self.second.hunts)


def stag_mesa(runs, rounds):
    models = [Hunt(seed) for seed in range(runs)]
    for model in models:
        for _ in range(rounds):
            model.step()
    return [(model.first.p + model.second.p) / 2 for model in models]


class Learner(axelrod.Player):
    name = "Reinforcement"
    classifier = axelrod.Random.classifier

    def __init__(self):
        super().__init__()
        self.p, self.earned = 0.5, [0.0, 0.0]

    def strategy(self, opponent):
        if self.history:
            hunts = self.history[-1] == axelrod.Action.C
            self.earned[hunts] += STAG * (opponent.history[-1] == axelrod.Action.C) if hunts else 1
            self.p += self.earned[hunts] / (STAG * len(self.history)) * (hunts - self.p)
        return self._random.random_choice(self.p * (1 - 2 * MU) + MU)


def stag_axelrod(runs, rounds):
    matches = [axelrod.Match((Learner(), Learner()), turns=rounds + 1, seed=seed) for seed in range(runs)]
    for match in matches:
        match.play()
    return [np.mean([player.p for player in match.players]) for match in matches]


def fictitious_play_nashpy(table, runs, rounds):
    """Each run's share of the first action."""
    game = nashpy.Game(table, table.T)
    counts = [list(game.stochastic_fictitious_play(rounds, etha=1.0, epsilon_bar=0))[-1][0] for _ in range(runs)]
    return np.array(counts)[:, :, 0].mean(axis=1) / rounds
