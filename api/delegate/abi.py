"""LiteRT's C structs for delegates (`tflite/core/c/common.h`). Its wheel exports no function."""

import ctypes
import sys
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_size_t
from ctypes import c_void_p as Pointer
from functools import cache
from typing import Any

OK = 0
ERROR = 1

DELEGATE_CODE = 51
"""The builtin code of a delegate's node."""
ALLOW_DYNAMIC_TENSORS = 1
AFFINE_QUANTIZATION = 1

# How a tensor's memory is allocated.
READ_ONLY = 1
ARENA = 2
CUSTOM_MEMORY = 6


class Tensor(Structure):
    _fields_ = (
        ("type", c_int),
        ("data", Pointer),
        ("dims", Pointer),
        ("scale", c_float),
        ("zero_point", c_int),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", Pointer),
        ("name", c_char_p),
        ("delegate", Pointer),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization_type", c_int),
        ("quantization", POINTER(Pointer)),
        ("sparsity", Pointer),
        ("dims_signature", Pointer),
    )


class Node(Structure):
    """Its leading fields."""

    _fields_ = (
        ("inputs", Pointer),
        ("outputs", Pointer),
        ("intermediates", Pointer),
        ("temporaries", Pointer),
        ("user_data", Pointer),
        ("builtin_data", Pointer),
        ("custom_initial_data", Pointer),
        ("custom_initial_data_size", c_int),
    )


class DelegateParams(Structure):
    _fields_ = (
        ("delegate", Pointer),
        ("nodes_to_replace", Pointer),
        ("input_tensors", Pointer),
        ("output_tensors", Pointer),
    )


class Context(Structure):
    pass


Init = CFUNCTYPE(Pointer, POINTER(Context), POINTER(DelegateParams), c_size_t)
Free = CFUNCTYPE(None, POINTER(Context), Pointer)
Step = CFUNCTYPE(c_int, POINTER(Context), POINTER(Node))
Prepare = CFUNCTYPE(c_int, POINTER(Context), Pointer)


class Registration(Structure):
    _fields_ = (
        ("init", Init),
        ("free", Free),
        ("prepare", Step),
        ("invoke", Step),
        ("profiling_string", Pointer),
        ("builtin_code", c_int),
        ("custom_name", c_char_p),
        ("version", c_int),
        ("registration_external", Pointer),
        ("async_kernel", Pointer),
        ("inplace_operator", ctypes.c_uint64),
    )


class Delegate(Structure):
    _fields_ = (
        ("data", Pointer),
        ("prepare", Prepare),
        ("buffer_handle_functions", Pointer * 3),
        ("flags", ctypes.c_int64),
        ("opaque_delegate_builder", Pointer),
    )


def _method(*arguments: Any) -> Any:
    """It takes the context first, and gives a status."""
    return CFUNCTYPE(c_int, POINTER(Context), *arguments)


Context._fields_ = (
    ("tensors_size", c_size_t),
    ("get_execution_plan", _method(POINTER(Pointer))),
    ("tensors", POINTER(Tensor)),
    ("impl", Pointer),
    ("resize_tensor", _method(POINTER(Tensor), Pointer)),
    ("report_error", CFUNCTYPE(None, POINTER(Context), c_char_p)),
    ("add_tensors", Pointer),
    ("get_node", _method(c_int, POINTER(POINTER(Node)), POINTER(POINTER(Registration)))),
    ("replace_nodes", _method(Registration, Pointer, Pointer)),
    ("recommended_num_threads", c_int),
    ("external_context_functions", Pointer * 2),
    ("allow_fp32_relax_to_fp16", c_bool),
    ("profiler", Pointer),
    ("microcontroller_functions", Pointer * 5),
    ("preview_partitioning", _method(Pointer, POINTER(POINTER(DelegateParams)), POINTER(c_int))),
    ("tensor_getters", Pointer * 2),
    ("get_model_metadata", Pointer),
    ("acquire_subgraph", _method(c_int, POINTER(POINTER(Context)))),
    ("release_subgraph", _method(c_int)),
)


def elements(array: int, element: Any = c_int) -> tuple[Any, ...]:
    """Of a `TfLiteIntArray` or a `TfLiteFloatArray`: a count, and then the elements."""
    count = c_int.from_address(array).value
    return tuple((element * count).from_address(array + ctypes.sizeof(c_int)))


def int_array(values: Sequence[int]) -> ctypes.Array[c_int]:
    return (c_int * (1 + len(values)))(len(values), *values)


@cache
def _malloc() -> Any:
    function = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).malloc
    function.argtypes = [c_size_t]
    function.restype = Pointer
    return function


def int_array_to_keep(values: Sequence[int]) -> int:
    """The address of one that LiteRT will free."""
    array = int_array(values)
    return ctypes.memmove(_malloc()(ctypes.sizeof(array)), array, ctypes.sizeof(array))


def memory(address: int | None, size: int) -> memoryview:
    """A view, which is good only while LiteRT keeps that memory."""
    return memoryview((ctypes.c_ubyte * size).from_address(address) if address else b"")
