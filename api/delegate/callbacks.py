"""The C functions that LiteRT calls. No exception leaves them, and they are never freed."""

import ctypes
import itertools
from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakValueDictionary

from . import abi
from .node import DelegateNode


class Owner(Protocol):
    def claim(self, context: abi.Context) -> None: ...

    def node_for(self, context: abi.Context, params: abi.DelegateParams) -> DelegateNode: ...


_owners = WeakValueDictionary[int, Owner]()
"""By the address of their `TfLiteDelegate`."""
_nodes: dict[int, DelegateNode] = {}
"""By the number that LiteRT keeps as their `user_data`."""
_numbers = itertools.count(1)


def _status(context: abi.Context, action: Callable[[], None]) -> int:
    try:
        action()
    except BaseException as error:
        message = f"tflgpu: {str(error) or type(error).__name__}"
        # The message is taken for a format string.
        context.report_error(context, message.replace("%", "%%").encode(errors="replace"))
        return abi.ERROR
    return abi.OK


def _claim(context: Any, delegate: int) -> int:
    return _status(context[0], lambda: _owners[delegate].claim(context[0]))


def _init(context: Any, params: Any, _size: int) -> int:
    number = next(_numbers)

    def add() -> None:
        _nodes[number] = _owners[params[0].delegate].node_for(context[0], params[0])

    _status(context[0], add)
    return number


def _free(context: Any, number: int, nodes: dict[int, DelegateNode] = _nodes) -> None:
    """An interpreter may outlive this module's globals, as Python exits."""
    if node := nodes.pop(number, None):
        node.return_memory(context[0])


def _prepare(context: Any, node: Any) -> int:
    return _status(context[0], lambda: _nodes[node[0].user_data].prepare(context[0]))


def _invoke(context: Any, node: Any) -> int:
    return _status(context[0], lambda: _nodes[node[0].user_data].invoke(context[0]))


REGISTRATION = abi.Registration(
    init=abi.Init(_init),
    free=abi.Free(_free),
    prepare=abi.Step(_prepare),
    invoke=abi.Step(_invoke),
    builtin_code=abi.DELEGATE_CODE,
    custom_name=b"tflgpu",
    version=1,
)
_CLAIM = abi.Prepare(_claim)
_FOR_GOOD = REGISTRATION, _CLAIM
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_FOR_GOOD))


def native_delegate(owner: Owner) -> abi.Delegate:
    """It works for as long as the owner lives, which must keep it."""
    native = abi.Delegate(prepare=_CLAIM, flags=abi.ALLOW_DYNAMIC_TENSORS)
    _owners[ctypes.addressof(native)] = owner
    return native
