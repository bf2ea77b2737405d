"""One game at a time in Numba, with the rule and the game compiled into the loop.

A game gives a seat's payoff for an action. A rule turns its state into weights, and updates it.
"""

import numpy as np
from numba import njit, uint64

inline = njit(inline="always", error_model="numpy", fastmath=True)
TABLE = np.array([[4.0, 0, 2], [3, 2, 1], [0, 5, 1]])


@inline
def stag_hunt(choices, counts, seat, own):
    return 1.0 if own == 1 else 4.0 * (choices[1 - seat] == 0)


@inline
def matrix(choices, counts, seat, own):
    return TABLE[own, choices[1 - seat]]


@inline
def minimum_effort(choices, counts, seat, own):
    lowest = 0
    while lowest < own and counts[lowest] == (choices[seat] == lowest):
        lowest += 1
    return 0.6 + 0.2 * (lowest + 1) - 0.1 * (own + 1)


@inline
def minority(choices, counts, seat, own):
    return 1.0 * (2 * counts[own] < choices.size)


@inline
def softmax(w, weights, actions):
    top = w[0]
    for k in range(1, actions):
        top = max(top, w[k])
    for k in range(actions):
        weights[k] = np.exp(w[k] - top)


@inline
def as_they_are(w, weights, actions):
    for k in range(actions):
        weights[k] = w[k]


# An update takes the state, the number of actions, the round's number, the choice, its payoff, the winning action
# and the foregone payoffs. The state's first entries are per action; the parameters are gamesweep's defaults.


@inline
def reinforcement(w, actions, number, choice, payoff, winning, foregone):
    w[actions + choice] += payoff
    step = w[actions + choice] / (4 * number)
    for k in range(actions):
        w[k] += step * ((k == choice) - w[k])


@inline
def al1(w, actions, number, choice, payoff, winning, foregone):
    for k in range(actions):
        w[k] *= 0.9
    w[choice] += payoff


@inline
def al3(w, actions, number, choice, payoff, winning, foregone):
    for k in range(actions):
        w[k] = 0.9 * w[k] + (payoff if k == choice else (1 - payoff) / (actions - 1))


@inline
def ni(w, actions, number, choice, payoff, winning, foregone):
    al1(w, actions, number, winning if winning < actions else choice, 1.0, winning, foregone)


@inline
def ewa(w, actions, number, choice, payoff, winning, foregone):
    past = 0.9 * (w[actions] if number > 1 else 1.0)
    w[actions] = past + 1
    for k in range(actions):
        w[k] = (past * w[k] + (1.0 if k == choice else 0.5) * foregone[k]) / (past + 1)


@inline
def fictitious_play(w, actions, number, choice, payoff, winning, foregone):
    for k in range(actions):
        w[k] += (foregone[k] - w[k]) / number


@inline
def q_learning(w, actions, number, choice, payoff, winning, foregone):
    w[choice] += 0.1 * (payoff - w[choice])


@inline
def bush_mosteller(w, actions, number, choice, payoff, winning, foregone):
    step, own = payoff / 5 - 0.5, w[choice]
    for k in range(actions):
        w[k] += step * ((k == choice) - w[k] if step >= 0 else own if k == choice else -own / (actions - 1))


@inline
def roth_erev(w, actions, number, choice, payoff, winning, foregone):
    for k in range(actions):
        w[k] = 0.95 * w[k] + (0.9 if k == choice else 0.1) * payoff + 0.01


@inline
def nothing(w, actions, number, choice, payoff, winning, foregone):
    pass


def compiled(game, players, actions, weigh, update, mu=0.0):
    """A function of starting weights, runs and rounds that gives each run's mean payoff. No `game` is the LUIG."""
    sees_foregone, luig, game = update in (ewa, fictitious_play), game is None, game or minority

    @njit(error_model="numpy", fastmath=True)
    def play(start, runs, rounds):
        payoffs, changes, played = np.zeros((runs, players)), np.zeros((runs, players)), np.zeros((runs, actions))
        w, weights, foregone = np.zeros((players, 2 * actions)), np.zeros(actions), np.zeros(actions)
        choices, counts, word = np.zeros(players, np.int64), np.zeros(actions, np.int64), uint64(1)
        for run in range(runs):
            w[:, :actions], w[:, actions:] = start, 0.0
            for number in range(1, rounds + 1):
                for k in range(actions):
                    counts[k] = 0
                for seat in range(players):
                    weigh(w[seat], weights, actions)
                    total = 0.0
                    for k in range(actions):
                        total += weights[k] * (1 - 2 * mu) + mu if mu else weights[k]
                        weights[k] = total
                    word += uint64(0x9E3779B97F4A7C15)  # SplitMix64 is faster than Numba's own generator
                    bits = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
                    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
                    target, choice = np.int64(bits >> uint64(11)) * 2.0**-53 * total, 0
                    for k in range(actions - 1):
                        choice += target >= weights[k]
                    changes[run, seat] += choice != choices[seat]
                    choices[seat] = choice
                    counts[choice] += 1
                    played[run, choice] += 1
                winning = actions
                for k in range(actions - 1 if luig else -1, -1, -1):
                    winning = k if counts[k] == 1 else winning
                for seat in range(players):
                    choice = choices[seat]
                    payoff = 1.0 * (choice == winning) if luig else game(choices, counts, seat, choice)
                    for k in range(actions if sees_foregone else 0):
                        foregone[k] = game(choices, counts, seat, k)
                    payoffs[run, seat] += payoff
                    update(w[seat], actions, number, choice, payoff, winning, foregone)
        return payoffs.sum(axis=1) / (players * rounds), changes, played

    return play
