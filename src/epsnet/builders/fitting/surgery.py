"""Adding and removing a model's units, while changing its function as little as possible."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

import numpy as np

from epsnet.builders.fitting.model import Model
from epsnet.enclose.interval import Floats

_CANDIDATES = 48


def softened(model: Model, points: Floats, softness: float) -> Model:
    """Give each ReLU's sum a spread of 1, and round its corner by `softness`.

    Each following layer is then solved for, to give sums as near as can be to those it had.
    """
    if model.activation != "relu":
        return model
    result, before = replace(model, softness=softness), model.trace(points.T).inputs
    layers, read, spread = [], before[0], np.ones(0)
    for index, (layer, was_read) in enumerate(zip(model.layers, before, strict=True)):
        wanted = layer @ was_read
        if index:
            layer = np.column_stack([layer[:, :-1] * spread, layer[:, -1]])
            layer += (wanted - layer @ read) @ read.T / len(points) @ _inverse_gram(read, 1e-7)
        if index < len(model.widths):
            sums = layer @ read
            spread = np.where(sums.std(axis=1) < 1e-9, 1, sums.std(axis=1))
            layer = layer / spread[:, None]
            # A corner far from every point comes back near them, where it can be of use.
            layer[:, -1] -= np.clip(0, sums.min(axis=1) - spread, sums.max(axis=1)) / spread
            read = np.vstack([result.activate(layer @ read), read[-1]])
        layers.append(layer)
    return result.with_layers(layers)


def _inverse_gram(rows: Floats, ridge: float = 1e-13) -> Floats:
    gram = rows @ rows.T / rows.shape[1]
    return np.linalg.inv(gram + (ridge * np.trace(gram)) * np.eye(len(gram)))


def pruned(model: Model, points: Floats, layer: int | None = None) -> Model:
    """Remove the unit that the rest of its layer can best stand in for. No layer is emptied."""
    return cut(model, points, range(len(model.widths)) if layer is None else [layer])[0]


def cut(
    model: Model, points: Floats, among: Container[int], weights: Floats | None = None
) -> tuple[Model, int, int]:
    """As `pruned`, and also return the layer and the unit. `weights` is by point and output."""
    trace, choices = model.trace(points.T), []
    blames = [model.blames(trace, output) for output in range(len(trace.outputs))]
    if weights is not None:
        blames = [
            [x * weight for x in some] for some, weight in zip(blames, weights.T, strict=True)
        ]
    for index, width in enumerate(model.widths):
        if width == 1 or index not in among:
            continue
        # Row j of `stand_ins` is 1 at j, and takes away unit j's regression on the others.
        inverse = _inverse_gram(trace.inputs[index + 1])
        stand_ins = (inverse / np.diag(inverse)[:, None])[:-1]
        missed, outgoing = stand_ins @ trace.inputs[index + 1], model.layers[index + 1][:, :-1]
        costs = sum(np.sum((outgoing.T @ some[index + 1] * missed) ** 2, axis=1) for some in blames)
        unit = int(np.argmin(costs))
        choices.append((float(np.min(costs)), index, unit, stand_ins[unit]))
    _, index, unit, stand_in = min(choices, key=lambda choice: choice[0])
    layers = list(model.layers)
    following = layers[index + 1] - np.outer(layers[index + 1][:, unit], stand_in)
    layers[index] = np.delete(layers[index], unit, axis=0)
    layers[index + 1] = np.delete(following, unit, axis=1)
    return model.with_layers(layers), index, unit


def grown(
    model: Model, points: Floats, values: Floats, layer: int, random: np.random.Generator
) -> Model:
    """Add to a layer the one of some random units that best explains the errors.

    It starts with no outgoing weight, so the function stays as it is.
    """
    trace = model.trace(points.T)
    errors = trace.outputs - values.T
    read, peers = trace.inputs[layer], trace.inputs[layer + 1]
    weights = random.normal(size=(_CANDIDATES, len(read)))
    # Half of them lie close to a unit that is there, since bends tend to be needed in families.
    copies = model.layers[layer][random.integers(len(peers) - 1, size=_CANDIDATES // 2)]
    weights[: len(copies)] = copies * (1 + 0.1 * weights[: len(copies)])
    spread = (weights @ read).std(axis=1) + 1e-9
    if model.activation != "relu":
        spread *= 2 ** random.uniform(-1.5, 1.5, _CANDIDATES)
    weights /= spread[:, None]
    sizes = (errors**2).sum(axis=0) + 1e-300
    anchors = random.choice(len(points), _CANDIDATES, p=sizes / sizes.sum())
    weights[:, -1] -= np.einsum("ij,ji->i", weights, read[:, anchors])
    news = model.activate(weights @ read)
    news -= news @ peers.T / len(points) @ _inverse_gram(peers) @ peers
    blames = np.array([model.blames(trace, output)[layer + 1] for output in range(len(errors))])
    pulls = news @ (blames * errors[:, None]).sum(axis=0).T
    norms = news**2 @ (blames**2).sum(axis=0).T
    gains = (pulls**2 / (norms + 1e-12 * norms.max() + 1e-300)).max(axis=1)
    layers = list(model.layers)
    layers[layer] = np.vstack([layers[layer], weights[gains.argmax()]])
    layers[layer + 1] = np.insert(layers[layer + 1], -1, 0.0, axis=1)
    return model.with_layers(layers)
