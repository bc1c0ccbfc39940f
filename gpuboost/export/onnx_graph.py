"""Building an ONNX graph from expressions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}
IR_VERSION = 10
ROWS = "rows"

Shape = list[str | int]


def element_type(dtype: DTypeLike) -> int:
    kind = np.dtype(dtype)
    return helper.np_dtype_to_tensor_dtype(np.dtype(object) if kind.kind == "U" else kind)


def _tensor(values: Any, name: str | None = None) -> TensorProto:
    array = np.asarray(values)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. In arithmetic, a Python float is a float64 and an int is an int64."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *others: object, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *others, **attributes)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self.apply("Cast", to=element_type(dtype))

    def __add__(self, other: object) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: object) -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: object) -> "Value":
        return self.apply("Mul", other)

    def __floordiv__(self, divisor: float) -> "Value":
        return self.apply("Div", divisor).apply("Floor")

    def __mod__(self, divisor: float) -> "Value":
        return self - (self // divisor) * divisor


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        """Names in `reserved` go only to inputs that ask for them."""
        self._taken = set(reserved)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def free_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Shape) -> None:
        name = self.free_name(name)
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    def _name_of(self, operand: object) -> str:
        if isinstance(operand, Value):
            return operand.name
        self._constants.append(_tensor(operand, self.free_name(f"constant_{len(self._constants)}")))
        return self._constants[-1].name

    def apply(
        self,
        operator: str,
        *operands: object,
        domain: str = "",
        n_results: int = 1,
        **attributes: Any,
    ) -> Value:
        """Add a node and return its first result. An attribute that is an array is a tensor."""
        names = [self.free_name(f"{operator}_{len(self._nodes)}") for _ in range(n_results)]
        attributes = {
            k: _tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()
        }
        inputs = list(map(self._name_of, operands))
        self._nodes.append(helper.make_node(operator, inputs, names, domain=domain, **attributes))
        return Value(self, names[0])

    def serialize(self, metadata: dict[str, str]) -> bytes:
        model = helper.make_model(
            helper.make_graph(
                self._nodes, "gpuboost", self._inputs, self._outputs, self._constants
            ),
            producer_name="gpuboost",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()
