"""Graphs and circuits."""

import numpy as np
import scipy.sparse as sp

from .common import Array, Random, System, diagonal


def incidence(heads: Array, tails: Array, vertices: int) -> sp.csr_array:
    """One row for each edge; a loop gives an empty one."""
    identity = sp.eye_array(vertices, format="csr")
    return identity[heads] - identity[tails]


def hubs(n: int, rng: Random) -> System:
    """The Laplacian of a connected power-law graph, grounded at one vertex."""
    newcomers = np.repeat(np.arange(1, n), 4)
    # The square favours early vertices as preferential attachment does.
    elders = (newcomers * rng.uniform(0, 1, len(newcomers)) ** 2).astype(int)
    labels = rng.permutation(n)
    edges = incidence(labels[newcomers], labels[elders], n)
    ground = diagonal(1.0 * (np.arange(n) == labels[0]))
    source = rng.standard_normal(n)
    return System(edges.T @ edges + ground, source - source.mean())


def circuit(n: int, rng: Random) -> System:
    """Modified nodal analysis: mostly short wires, supply rails, amplifiers, sources."""

    def nearby(nodes: Array) -> Array:
        reach = np.minimum(1 + 2 * rng.pareto(1.1, len(nodes)), n - 1).astype(int)
        others: Array = (nodes + reach) % n
        return others

    def sample(share: float) -> Array:
        return rng.choice(n, max(1, int(share * n)), replace=False)

    wired, supplied = np.concatenate([np.arange(n), sample(0.7)]), sample(0.1)
    rails = rng.choice(rng.choice(n, 4), len(supplied))
    heads, tails = (
        np.concatenate([wired, supplied]),
        np.concatenate([nearby(wired), rails]),
    )
    resistors = incidence(heads, tails, n)
    nodal = resistors.T @ diagonal(10 ** rng.uniform(-6, 0, len(heads))) @ resistors
    nodal += diagonal(10 ** rng.uniform(-12, -6, n))

    drains = sample(0.2)
    sources = nearby(drains)
    channel, gate = incidence(drains, sources, n), incidence(nearby(drains), sources, n)
    nodal += channel.T @ diagonal(10 ** rng.uniform(-5, -2, len(drains))) @ gate

    driven = sp.eye_array(n, format="csr")[sample(0.01)]
    matrix = sp.block_array([[nodal, driven.T], [driven, None]])
    voltages = rng.uniform(0, 5, driven.shape[0])
    return System(matrix, np.concatenate([np.zeros(n), voltages]))
