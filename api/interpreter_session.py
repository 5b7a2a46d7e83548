"""The state of one subgraph behind an `Interpreter`: its shapes, host arrays and programs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..dialects.tensors import Array, Shape
from ..errors import ModelError
from ..frontend.tflite.model import Subgraph, Tensor
from .interpreter_details import Details, constant_array, scalar_type, tensor_details
from .model import CompiledModel


class Session:
    """Tensors go by their index in the file. Errors have the types that LiteRT gives them."""

    def __init__(
        self,
        subgraph: Subgraph,
        compile_for: Callable[[tuple[Shape, ...], list[CompiledModel]], CompiledModel],
        reset: Callable[[], None],
    ) -> None:
        """`reset` resets the subgraph's variable tensors."""
        self.subgraph = subgraph
        self.reset = reset
        self._compile_for = compile_for
        self._shapes = [tensor.shape for tensor in subgraph.tensors]
        self._compiled: dict[tuple[Shape, ...], CompiledModel] = {}
        self._allocated: CompiledModel | None = None
        self._arrays: dict[int, Array] = {}
        self._unset = set(subgraph.inputs)

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= index < len(self._shapes):
            raise ValueError(f"there is no tensor {index}: the model has {len(self._shapes)}")
        return self.subgraph.tensors[index]

    def details(self, index: int) -> Details:
        return tensor_details(self._tensor(index), index, self._shapes[index])

    def resize(self, index: int, sizes: ArrayLike, strict: bool = False) -> None:
        tensor = self._tensor(index)
        array = np.array(sizes, np.int32)
        if array.ndim != 1:
            raise ValueError(f"a shape must be a list of sizes, not {array.tolist()}")
        if index not in self.subgraph.inputs:
            raise ValueError(f"tensor {index} ({tensor.name!r}) is no input, so it has no own size")
        shape: Shape = tuple(array.tolist())
        pairs = zip(tensor.shape_signature, shape, strict=False)
        if strict and (len(shape) != len(tensor.shape) or any(n not in (-1, m) for n, m in pairs)):
            raise RuntimeError(
                f"can't resize {tensor.name!r} from {list(tensor.shape_signature)} to "
                f"{list(shape)}: a strict resize changes only the axes marked -1"
            )
        if shape != self._shapes[index]:
            self._shapes[index] = shape
            self._allocated = None
            self._arrays.pop(index, None)
            self._unset.add(index)

    def allocate(self) -> None:
        """Compile for the present shapes, unless an earlier call did."""
        if self._allocated:
            return
        shapes = tuple(self._shapes[index] for index in self.subgraph.inputs)
        if shapes not in self._compiled:
            try:
                self._compiled[shapes] = self._compile_for(shapes, list(self._compiled.values()))
            except ModelError as problem:
                raise RuntimeError(str(problem)) from problem
        self._allocated = model = self._compiled[shapes]
        self.reset()
        for tensor in (*model.inputs, *model.outputs):
            index = tensor.port.index
            self._shapes[index] = tensor.shape
            if index not in self._arrays or self._arrays[index].shape != tensor.shape:
                self._arrays[index] = np.zeros(tensor.shape, tensor.dtype)

    def array(self, index: int) -> Array:
        """The session's own array for an input or a result, or the file's for a constant."""
        tensor = self._tensor(index)
        if index in self._arrays:
            return self._arrays[index]
        if tensor.data is not None:
            return constant_array(tensor)
        if not self._allocated:
            raise ValueError(f"tensor {tensor.name!r} has no data yet: call allocate_tensors()")
        raise ValueError(
            f"tensor {tensor.name!r} stays on the device: to read it, make the interpreter with "
            "experimental_preserve_all_tensors=True"
        )

    def writable(self, index: int) -> Array:
        """As `array`, for a caller who may fill an input through it."""
        array = self.array(index)
        self._unset.discard(index)
        return array

    def write(self, index: int, value: Any) -> None:
        tensor = self._tensor(index)
        given = np.asarray(value)
        if index not in self.subgraph.inputs:
            raise ValueError(f"can't set tensor {index} ({tensor.name!r}): it is no input")
        dtype = np.dtype(scalar_type(tensor))
        shape = self._shapes[index]
        if (given.dtype, given.shape) != (dtype, shape):
            raise ValueError(
                f"can't set tensor {index} ({tensor.name!r}): expected {dtype}{list(shape)}, "
                f"got {given.dtype}{list(given.shape)}"
            )
        self.writable(index)[...] = given

    def read(self, index: int) -> Any:
        """A copy; at rank 0, a NumPy scalar."""
        array = self.array(index)
        return array.copy() if array.ndim else array[()]

    def invoke(self) -> None:
        if not (model := self._allocated):
            raise RuntimeError("call allocate_tensors() before invoke(), and after each resize")
        if self._unset:
            names = [self.subgraph.tensors[index].name for index in sorted(self._unset)]
            raise RuntimeError(f"the inputs {names} have no value: call set_tensor() first")
        results = model(*(self._arrays[index] for index in self.subgraph.inputs))
        for tensor, result in zip(model.outputs, results, strict=True):
            self._arrays[tensor.port.index] = result
