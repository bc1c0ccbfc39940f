"""A slow booster in plain NumPy that shares no code with gpuboost.

It tries every distinct value as a threshold, so it suits columns with at most 255 of them.
"""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Settings:
    learning_rate: float = 0.1
    max_depth: int = 6
    max_leaves: int = 0
    grow_policy: str = "depthwise"
    min_child_weight: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    gamma: float = 0.0
    max_delta_step: float = 0.0
    leaf_method: str = "newton"


@dataclass
class Node:
    rows: np.ndarray  # a mask of all the rows that reach it, sampled or not
    depth: int
    gain: float = 0.0
    goes_left: np.ndarray = field(default=None)


def starting_scores(y, weights, n_classes):
    if n_classes == 0:
        return np.array([np.average(y, weights=weights)])
    shares = np.bincount(y, weights) / weights.sum()
    return np.log(shares[1:] / shares[0]) if n_classes == 2 else np.log(shares)


def derivatives(scores, y, weights, n_classes, settings):
    if n_classes == 0:
        gradient, hessian = scores - y[:, None], np.ones_like(scores)
    elif n_classes == 2:
        p = 1 / (1 + np.exp(-scores))
        gradient, hessian = p - y[:, None], p * (1 - p)
    else:
        gradient = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True) - np.eye(n_classes)[y]
        hessian = abs(gradient)
    if settings.leaf_method == "gradient":
        hessian = np.ones_like(scores)
    return gradient * weights[:, None], hessian * weights[:, None]


def best_step(G, H, settings):
    with np.errstate(all="ignore"):
        step = -np.sign(G) * np.maximum(abs(G) - settings.reg_alpha, 0) / (H + settings.reg_lambda)
    limit = settings.max_delta_step or np.inf
    return np.clip(step, -limit, limit)


def worth(G, H, settings):
    """Twice the fall in the penalised loss at the best step. It rises with |G| and falls with H."""
    w = best_step(G, H, settings)
    with np.errstate(all="ignore"):
        return -2 * (G * w + (H + settings.reg_lambda) * w * w / 2 + settings.reg_alpha * abs(w))


def all_splits(X):
    """A row of "goes left" flags for each column, threshold and direction of missing values."""
    return np.array(
        [
            np.where(np.isnan(column), missing_left, column <= threshold)
            for column in X.T
            for threshold in np.unique(column[~np.isnan(column)])
            for missing_left in (True, False)
        ]
    )


def grow(splits, gradient, hessian, settings):
    """The leaves of one tree. Rows outside the sample have no gradient or hessian."""

    def evaluate(rows, depth):
        g, h = gradient * rows, hessian * rows
        G, H = splits @ g, splits @ h
        gains = worth(G, H, settings) + worth(g.sum() - G, h.sum() - H, settings)
        gains -= worth(g.sum(), h.sum(), settings)
        gains[np.minimum(H, h.sum() - H) < max(settings.min_child_weight, 1e-12)] = 0
        usable = gains.max() > settings.gamma and depth < (settings.max_depth or np.inf)
        return Node(rows, depth, gains.max() * usable, splits[gains.argmax()])

    leaves = [evaluate(np.ones(len(gradient), bool), 0)]
    while len(leaves) != settings.max_leaves and (ready := [n for n in leaves if n.gain > 0]):
        node = max(ready, key=lambda n: n.gain) if settings.grow_policy == "lossguide" else ready[0]
        leaves = [leaf for leaf in leaves if leaf is not node]
        leaves += [
            evaluate(node.rows & side, node.depth + 1) for side in (node.goes_left, ~node.goes_left)
        ]
    return leaves


def boost(X, y, weights, n_classes, samples, settings):
    """The training rows' scores after a round for each sample."""
    weights = weights / weights[weights > 0].mean()
    scores = np.tile(starting_scores(y, weights, n_classes), (len(y), 1))
    splits = all_splits(X)
    for sample in samples:
        counted = weights * np.isin(np.arange(len(y)), sample)
        gradients, hessians = derivatives(scores, y, counted, n_classes, settings)
        for output, (g, h) in enumerate(zip(gradients.T, hessians.T, strict=True)):
            for leaf in grow(splits, g, h, settings):
                step = best_step(g[leaf.rows].sum(), h[leaf.rows].sum(), settings)
                scores[leaf.rows, output] += settings.learning_rate * step
    return scores
