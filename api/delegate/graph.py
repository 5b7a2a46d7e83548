"""What LiteRT shows of an interpreter's graph, and whether that is the one that was planned for."""

import ctypes
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import numpy as np

from ...frontend.partitioning import Part, Plan, identity
from ...frontend.partitioning.identity import Chunk, Identity
from . import abi

_ANOTHER_MODEL = "the interpreter has another model than gpu_delegate was given"


@contextmanager
def subgraph(context: abi.Context, index: int) -> Generator[abi.Context | None]:
    """The context of one of the interpreter's subgraphs, if it has so many."""
    found = ctypes.POINTER(abi.Context)()
    if context.acquire_subgraph(context, index, found) != abi.OK:
        yield None
        return
    try:
        yield found.contents
    finally:
        context.release_subgraph(context, index)


def address_of_subgraph(context: abi.Context, index: int) -> int | None:
    with subgraph(context, index) as found:
        return None if found is None else ctypes.addressof(found)


def claimed(plan: Plan, index: int) -> list[int]:
    return [each for part in plan.parts if part.subgraph == index for each in part.operators]


def mismatch(context: abi.Context, plan: Plan) -> str | None:
    """Why the plan does not fit the interpreter, if it does not."""
    for expected in plan.subgraphs:
        with subgraph(context, expected.subgraph) as found:
            if found is None or not _is_same(found, expected):
                return _ANOTHER_MODEL
            if reason := _other_nodes(found, plan, expected.subgraph):
                return reason
    return None


def _is_same(context: abi.Context, expected: Identity) -> bool:
    # Other delegates and LiteRT's kernels add nodes and tensors behind the file's.
    if context.tensors_size < expected.tensors:
        return False
    if max(_execution_plan(context), default=-1) < expected.operators - 1:
        return False
    items = (
        *(_of_operator(context, position) for position in range(expected.operators)),
        *(_of_tensor(context.tensors[index]) for index in range(expected.tensors)),
    )
    return identity.checksum_of(chunk for item in items for chunk in item) == expected.checksum


def _execution_plan(context: abi.Context) -> tuple[int, ...]:
    found = abi.Pointer()
    context.get_execution_plan(context, found)
    return abi.elements(found.value or 0)


def _of_operator(context: abi.Context, position: int) -> Iterator[Chunk]:
    found = ctypes.POINTER(abi.Node)()
    registration = ctypes.POINTER(abi.Registration)()
    context.get_node(context, position, found, registration)
    node = found.contents
    code = registration.contents.builtin_code
    if code == identity.CUSTOM:
        options = abi.memory(node.custom_initial_data, node.custom_initial_data_size)
    else:
        size = identity.OPTION_BYTES.get(code, 0)
        options = abi.memory(node.builtin_data, size) or bytes(size)
    inputs = abi.elements(node.inputs)
    return identity.operator_chunks(code, inputs, abi.elements(node.outputs), options)


def _of_tensor(tensor: abi.Tensor) -> Iterator[Chunk]:
    scales = ()
    if tensor.quantization_type == abi.AFFINE_QUANTIZATION:
        scales = abi.elements(tensor.quantization[0], ctypes.c_float)
    is_constant = tensor.allocation_type == abi.READ_ONLY
    data = abi.memory(tensor.data, tensor.bytes) if is_constant else b""
    return identity.tensor_chunks(tensor.type, np.array(scales), tensor.zero_point, data)


def _other_nodes(context: abi.Context, plan: Plan, index: int) -> str | None:
    """Each part must become one node, which owes nothing but the part's results."""
    operators = claimed(plan, index)
    if not set(operators) <= set(_execution_plan(context)):
        return "an earlier delegate has taken some of its ops; put gpu_delegate first"
    nodes = ctypes.POINTER(abi.DelegateParams)()
    count = ctypes.c_int()
    context.preview_partitioning(context, abi.int_array(operators), nodes, count)
    for node in (nodes[number] for number in range(count.value)):
        part = part_for(plan, index, node)
        if part is None:
            return "LiteRT would group its ops in another way, as it does without clustering"
        if not set(abi.elements(node.output_tensors)) <= {*part.outputs, *part.unwritten}:
            return _ANOTHER_MODEL
    return None


def part_for(plan: Plan, index: int, node: abi.DelegateParams) -> Part | None:
    wanted = index, tuple(sorted(abi.elements(node.nodes_to_replace)))
    return next((part for part in plan.parts if (part.subgraph, part.operators) == wanted), None)
