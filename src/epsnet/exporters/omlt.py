"""A network as OMLT's formulation, with each unit's proved range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from epsnet.enclose.interval import Floats
from epsnet.exporters.milp.program import Row
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.network.network import Network


def formulation(
    network: Network, box: Floats, bounds: Sequence[Floats], conditions: Sequence[Row]
) -> Any:
    """OMLT's full-space formulation, with these bounds in place of its own interval ones.

    The conditions are rows in the inputs.
    """
    import onnx
    from omlt.io import load_onnx_neural_network
    from omlt.neuralnet import FullSpaceNNFormulation, activations
    from pyomo.environ import ConstraintList

    # In float32, Pyomo would compute with the weights in float32.
    model = onnx.load_model_from_string(to_bytes(network.astype(np.float64), {}))
    inputs = dict(enumerate(map(tuple, box.tolist())))
    definition = load_onnx_neural_network(model, input_bounds=inputs)
    _, *layers = definition.layers
    ranges = {id(layer): ends.tolist() for layer, ends in zip(layers, bounds, strict=True)}

    def bounded(usual: Callable[..., None], block: Any, net: Any, part: Any, layer: Any) -> None:
        for total, ends in zip(part.zhat.values(), ranges[id(layer)], strict=True):
            total.bounds = ends
        usual(block, net, part, layer)

    # OMLT has types only where it is installed.
    class OnDomain(FullSpaceNNFormulation):  # type: ignore[misc, unused-ignore]
        def _build_formulation(self) -> None:
            super()._build_formulation()  # type: ignore[no-untyped-call, unused-ignore]
            block = self.block
            block.given = ConstraintList()
            for terms, least, _ in conditions:
                block.given.add(sum(a * block.inputs[i] for i, a in terms.items()) >= least)

    usual = {
        "relu": activations.bigm_relu_activation_constraint,
        "linear": activations.linear_activation_constraint,
        "tanh": activations.tanh_activation_constraint,
        "sigmoid": activations.sigmoid_activation_constraint,
        "softplus": activations.softplus_activation_constraint,
    }
    constraints = {name: partial(bounded, function) for name, function in usual.items()}
    kind: Any = OnDomain if conditions else FullSpaceNNFormulation
    return kind(definition, activation_constraints=constraints)
