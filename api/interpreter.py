"""LiteRT's `Interpreter`, so that a script written for it needs only its import changed."""

import ctypes
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from ..dialects.tensors import Array, Shape
from ..frontend.idioms.row_updates import row_updates
from ..frontend.importing.importer import import_subgraph
from ..frontend.importing.variables import tensors_of
from ..frontend.loading import read_file
from ..frontend.tflite.model import RESOURCE, Model, Signature, Subgraph
from ..frontend.tflite.overrides import overwritten_inputs
from ..frontend.tflite.reader import read_model
from ..runtime.execution.state import State
from .interpreter_details import Details, op_details
from .interpreter_session import Session
from .model import CompiledModel
from .pipeline import compile_signature


class OpResolverType(Enum):
    """LiteRT's sets of CPU kernels. tflgpu has one set of kernels, so all mean the same."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@dataclass(frozen=True)
class Delegate:
    """What `load_delegate` returns."""

    allows_precision_loss: bool = False


def load_delegate(
    library: str | os.PathLike[str], options: Mapping[str, Any] | None = None
) -> Delegate:
    """tflgpu takes the place of the GPU delegate, so a library with `gpu` in its name is not read.

    Any other must load, or `OSError` is raised as in LiteRT; it then goes unused, with a warning.
    """
    if "gpu" in Path(library).name.lower():
        allowed = (options or {}).get("is_precision_loss_allowed")
        return Delegate(str(allowed).lower() in ("1", "true"))
    ctypes.CDLL(os.fspath(library))
    warnings.warn(f"tflgpu runs the whole model, so {library} is not used", stacklevel=2)
    return Delegate()


class SignatureRunner:
    """Takes arrays by name and returns a dict of them. It resizes and allocates by itself."""

    def __init__(self, session: Session, signature: Signature) -> None:
        self._session = session
        self._inputs = dict(sorted(signature.inputs.items()))
        self._outputs = dict(sorted(signature.outputs.items()))

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        for name, value in inputs.items():
            self._session.resize(self._inputs[name], np.shape(value))
        self._session.allocate()
        for name, value in inputs.items():
            self._session.write(self._inputs[name], value)
        self._session.invoke()
        return {name: self._session.read(index) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._session.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._session.details(index) for name, index in self._outputs.items()}


class _Loan:
    """The base of a `tensor()` view, so it lives as long as the view or any slice of it."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


def _returning_everything(subgraph: Subgraph) -> Subgraph:
    def can_return(index: int) -> bool:
        tensor = subgraph.tensors[index]
        has_many_scales = tensor.is_quantized and tensor.grid is None
        return not (tensor.type in ("COMPLEX64", RESOURCE) or 0 in tensor.shape or has_many_scales)

    # The slices around a row that is updated have no size of their own.
    sliced = {position for pair in row_updates(subgraph).values() for position in pair}
    operators = (op for position, op in enumerate(subgraph.operators) if position not in sliced)
    results = (index for operator in operators for index in operator.outputs)
    variables = (index for index, tensor in enumerate(subgraph.tensors) if tensor.is_variable)
    outputs = dict.fromkeys([*subgraph.outputs, *filter(can_return, [*results, *variables])])
    return replace(subgraph, outputs=tuple(outputs))


def _compile(
    content: bytes | memoryview,
    signature: str | None,
    options: dict[str, Any],
    shapes: Sequence[Shape],
    beside: Sequence[CompiledModel],
) -> CompiledModel:
    return compile_signature(content, signature, input_shapes=shapes, beside=beside, **options)


def _compile_returning(
    model: Model,
    index: int,
    preserves_all: bool,
    options: dict[str, Any],
    shapes: Sequence[Shape],
    beside: Sequence[CompiledModel],
) -> CompiledModel:
    """With more outputs than the file lists, which the session stores by their indices."""
    subgraphs = list(model.subgraphs)
    subgraph = _returning_everything(subgraphs[index]) if preserves_all else subgraphs[index]
    subgraphs[index] = replace(subgraph, outputs=(*subgraph.outputs, *overwritten_inputs(subgraph)))
    module = import_subgraph(replace(model, subgraphs=tuple(subgraphs)), index, shapes)
    return compile_signature(module, None, beside=beside, **options)


class Interpreter:
    """Runs a .tflite model on an OpenCL device. `allocate_tensors` compiles it.

    The last five options are those of `compile_model`. LiteRT's other `experimental_` options,
    and `num_threads`, steer its CPU kernels; they are accepted and change nothing.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: object = None,
        experimental_op_resolver_type: Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        *,
        precision: str | None = None,
        target: str | None = None,
        device: int | str | None = None,
        tune: bool | float = False,
        tuning: str | os.PathLike[str] | None = None,
        **experimental: object,
    ) -> None:
        for name in experimental:
            if not name.startswith("experimental_"):
                raise TypeError(f"Interpreter() got an unexpected keyword argument {name!r}")
        if getattr(experimental_op_resolver_type, "name", None) not in OpResolverType.__members__:
            raise ValueError(f"{experimental_op_resolver_type!r} is no OpResolverType")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        if bool(model_path) == bool(model_content):
            raise ValueError("give either `model_path` or `model_content`")
        content = read_file(model_path) if model_path else bytes(model_content or b"")
        self._model = model = read_model(content)
        for subgraph in model.subgraphs:
            list(subgraph.operators)  # As in LiteRT, a damaged op is an error now and not later.
        self._borrowers = WeakSet[_Loan | SignatureRunner]()

        is_lossy = Delegate(allows_precision_loss=True) in (experimental_delegates or ())
        precision = precision or ("f16" if is_lossy else "f32")
        options = {"precision": precision, "target": target, "device": device, "tune": tune}
        self._state = State()
        options = {**options, "tuning": tuning, "state": self._state}
        keys = {signature.subgraph: key for key, signature in model.signatures.items()}
        self._sessions = [
            Session(
                subgraph,
                partial(
                    _compile_returning, model, index, experimental_preserve_all_tensors, options
                )
                if experimental_preserve_all_tensors or overwritten_inputs(subgraph)
                else partial(_compile, content, keys.get(index), options),
                partial(self._state.reset, tensors_of(index)),
            )
            for index, subgraph in enumerate(model.subgraphs)
        ]
        self._main = self._sessions[0]

    def _session(self, subgraph_index: int) -> Session:
        if not 0 <= subgraph_index < len(self._sessions):
            raise ValueError(f"no subgraph {subgraph_index}: the model has {len(self._sessions)}")
        return self._sessions[subgraph_index]

    def _check_nothing_is_borrowed(self) -> None:
        if self._borrowers:
            raise RuntimeError(
                "a view from tensor() or a signature runner still refers to the interpreter's "
                "data; delete it first"
            )

    def allocate_tensors(self) -> None:
        self._check_nothing_is_borrowed()
        self._main.allocate()

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """`input_index` is the tensor's `index`. Going back to a shape compiles nothing."""
        self._check_nothing_is_borrowed()
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.write(tensor_index, value)

    def invoke(self) -> None:
        self._check_nothing_is_borrowed()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy."""
        return self._session(subgraph_index).read(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that returns a view. Keep the function, not the view."""

        def view() -> Array:
            self._borrowers.add(loan := _Loan(self._main.writable(tensor_index)))
            return np.asarray(loan)

        return view

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.subgraph.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.subgraph.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        session = self._session(subgraph_index)
        return [session.details(index) for index in range(len(session.subgraph.tensors))]

    def _get_ops_details(self) -> list[Details]:
        subgraph = self._main.subgraph
        return [op_details(subgraph, op, index) for index, op in enumerate(subgraph.operators)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in self._model.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """With no key, the model must have exactly one signature."""
        signatures = self._model.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(f"{signature_key!r} is none of the signatures {list(signatures)}")
        signature = signatures[signature_key]
        self._borrowers.add(runner := SignatureRunner(self._session(signature.subgraph), signature))
        return runner

    def num_subgraphs(self) -> int:
        return len(self._sessions)

    def reset_all_variables(self) -> None:
        """As in LiteRT, those are the first subgraph's variable tensors, and no resources.

        After a call that did not finish, it resets all of the state, which is of no more use.
        """
        if self._state.half_changed:
            self._state.reset()
        self._main.reset()
