"""Each model one run at a time, in ordinary Python, drawing from the stream that the engine would use."""

import math

WORD = 2**64 - 1


def splitmix(x):
    x = (x + 0x9E3779B97F4A7C15) & WORD
    x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & WORD
    x = ((x ^ x >> 27) * 0x94D049BB133111EB) & WORD
    return x ^ x >> 31


def xoroshiro(s0, s1):
    def rotl(x, k):
        return (x << k | x >> (64 - k)) & WORD

    while True:
        yield (rotl((s0 + s1) & WORD, 17) + s0) & WORD
        s1 ^= s0
        s0, s1 = rotl(s0, 49) ^ s1 ^ (s1 << 21 & WORD), rotl(s1, 28)


def uniforms(key, replicate, players):
    """One number per player and round."""
    first = splitmix(key ^ splitmix(replicate))
    words = xoroshiro(first, splitmix((first + replicate) & WORD))
    while True:
        halves = [half / 2**32 for _ in range(0, players, 2) for half in divmod(next(words), 2**32)]
        yield halves[:players]


def stag_hunt(stream, alpha, mu, stag, max_rounds, energy=10, cost=0.5, tolerance=0.01, window=100):
    """Both players' p after each round, the joint actions, and why the run ended."""
    p, earned, energy, anchor, calm = [0.5, 0.5], [[0, 0], [0, 0]], [energy] * 2, [0.5, 0.5], 0
    path, joint = [tuple(p)], []
    for n in range(1, max_rounds + 1):
        hunts = [u < p[i] * (1 - mu[i]) + (1 - p[i]) * mu[i] for i, u in enumerate(next(stream))]
        for i in (0, 1):
            payoff = (stag if all(hunts) else 0) if hunts[i] else 1
            earned[i][hunts[i]] += payoff
            energy[i] += payoff - cost
            own = p[i] if hunts[i] else 1 - p[i]
            own += alpha[i] * (1 - own) * earned[i][hunts[i]] / (max(stag, 1) * n)
            p[i] = own if hunts[i] else 1 - own
        path.append(tuple(p))
        joint.append(tuple(hunts))
        if max(abs(p[0] - anchor[0]), abs(p[1] - anchor[1])) < tolerance:
            calm += 1
        else:
            calm, anchor = 0, list(p)
        if min(energy) <= 0:
            return path, joint, "exhausted"
        if calm == window:
            return path, joint, "converged"
    return path, joint, "max_rounds"


def winner(choices):
    return min((k for k in choices if choices.count(k) == 1), default=None)


def softmax(scores):
    weights = [math.exp(score - max(scores)) for score in scores]
    return [weight / sum(weights) for weight in weights]


def luig_update(rule, w, phi, choice, winning):
    gain = [0.0] * len(w)
    if rule == "ni":
        gain[choice if winning is None else winning] = 1
    elif choice == winning:
        gain[choice] = 1
    elif rule == "al3":
        gain = [(k != choice) / (len(w) - 1) for k in range(len(w))]
    return [(1 - phi) * old + new for old, new in zip(w, gain)]


def luig(stream, rules, limit, sensitivity, phi, mu, rounds):
    """Each seat's wins and changes, and the winning numbers."""
    w, history, winners = [[0.0] * limit for _ in rules], [], []
    for _ in range(rounds):
        choices = []
        for own, u in zip(w, next(stream)):
            chances = [p * (1 - mu) + (1 - p) * mu / (limit - 1) for p in softmax([sensitivity * x for x in own])]
            choices.append(sum(u >= sum(chances[: k + 1]) for k in range(limit - 1)))
        history.append(choices)
        winners.append(winner(choices))
        w = [luig_update(rule, own, phi, choice, winners[-1]) for rule, own, choice in zip(rules, w, choices)]
    wins = [sum(c[seat] == v for c, v in zip(history, winners)) for seat in range(len(rules))]
    changes = [sum(history[t][seat] != history[t - 1][seat] for t in range(1, rounds)) for seat in range(len(rules))]
    return wins, changes, winners


def luig_log_likelihood(rule, choices, winners, limit, sensitivity, phi):
    w, total = [0.0] * limit, 0.0
    for choice, winning in zip(choices, winners):
        total += math.log(softmax([sensitivity * x for x in w])[choice] or 1e-300)
        w = luig_update(rule, w, phi, choice, winning)
    return total, w
