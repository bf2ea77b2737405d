"""NumPy over replicates, and JAX with `scan`. The stag hunt here has errors of 0.3, so no run stops."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

MU, STAG = 0.3, 4.0


def stag_step(xp, state, uniforms, number):
    """It keeps what gamesweep keeps: convergence, energy, joint actions and changes."""
    p, stag_total, hare_total, anchor, calm, ended, previous, changes = state
    hunts = uniforms < p * (1 - 2 * MU) + MU
    stag_total = stag_total + xp.where(hunts[0] & hunts[1], STAG, 0.0)  # with the next, it also counts joint actions
    hare_total = hare_total + ~hunts
    p = p + xp.where(hunts, stag_total, hare_total) * (1 / (STAG * number)) * (hunts - p)
    near = xp.abs(p - anchor) < 0.01
    still = near[0] & near[1]
    anchor, calm = xp.where(still, anchor, p), xp.where(still, calm + 1, 0)
    ended = ended | (calm >= 100) | (stag_total + xp.minimum(hare_total[0], hare_total[1]) <= 0.5 * number - 10)
    return p, stag_total, hare_total, anchor, calm, ended, hunts, changes + (hunts != previous)


def stag_start(xp, runs):
    each, both, half = xp.zeros((2, runs)), xp.zeros(runs), xp.full((2, runs), 0.5, float)
    return half, both, each, half, both, both > 0, each > 0, each


def stag_numpy(runs, rounds):
    generator, state = np.random.Generator(np.random.SFC64(0)), stag_start(np, runs)
    for number in range(1, rounds + 1):
        state = stag_step(np, state, generator.random((2, runs)), number)
    return state[0].mean(axis=0)


def _stream(generator, shape):
    """A starting state, and a function from a state to the next one and uniforms of `shape`."""
    if generator != "xorshift":

        def draw(key):
            key, own = jax.random.split(key)
            return key, jax.random.uniform(own, shape)

        return jax.random.key(0, impl=generator), draw

    def shift(words):  # Marsaglia's xorshift128, which XLA can fuse into the step
        x, y, z, w = words
        t = x ^ (x << 11)
        new = w ^ (w >> 19) ^ t ^ (t >> 8)
        return (y, z, w, new), (new >> 8).astype(jnp.float32) * 2.0**-24

    return tuple(jax.random.bits(jax.random.key(0), (4, *shape))), shift


GENERATORS = ("threefry2x32", "rbg", "xorshift")


@partial(jax.jit, static_argnums=(0, 1, 2))
def stag_jax(runs, rounds, generator):
    seed, draw = _stream(generator, (2, runs))

    def step(carry, number):
        seed, uniforms = draw(carry[0])
        return (seed, stag_step(jnp, carry[1], uniforms, number)), None

    (_, state), _ = jax.lax.scan(step, (seed, stag_start(jnp, runs)), jnp.arange(1.0, rounds + 1))
    return state[0].mean(axis=0), state[1:]


@partial(jax.jit, static_argnums=(0,))
def luig_jax(generator, rule, sensitivity, phi, start):
    """Games run along the last axis: `rule` is (seats, games), and `start` is (numbers, seats, games)."""
    limit, (seed, draw) = len(start), _stream(generator, rule.shape)
    numbers = jnp.arange(limit)[:, None, None]

    def step(carry, _):
        seed, w, previous, wins, changes = carry
        seed, uniforms = draw(seed)
        top, sums = jnp.maximum.reduce(w), [0]
        for k in range(limit):
            sums.append(sums[-1] + jnp.exp(sensitivity * (w[k] - top)))
        choice = jnp.where(rule == 3, previous, sum(uniforms * sums[-1] >= below for below in sums[1:-1]))
        winning = limit
        for k in reversed(range(limit)):
            winning = jnp.where(sum(seat == k for seat in choice) == 1, k, winning)
        won = choice == winning
        target = jnp.where((rule == 2) & (winning < limit), winning, choice)
        gain = jnp.where(numbers == target, won | (rule == 2), ((rule == 1) & ~won) / (limit - 1))
        return (seed, (1 - phi) * w + gain, choice, wins + won, changes + (choice != previous)), None

    zeros = jnp.zeros(rule.shape, int)
    return jax.lax.scan(step, (seed, start, start.argmax(axis=0), zeros, zeros), length=50)[0][3:]
