"""Lets an instruction prove itself on the device, before any model is compiled to use it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from functools import cache as once
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from .. import dialects as d
from ..dialects.tensors import Array
from ..errors import CompileError, DeviceError
from ..lowering import CompilePass
from ..lowering.vendors import TARGETS
from ..passes.rewriting import is_exact
from ..runtime import cache
from ..runtime.drivers import matrix_units, pocl
from ..runtime.drivers.devices import Device, list_devices
from ..runtime.execution.executable import Executable
from ..runtime.profiling.inspection import profile
from ..runtime.worker import Worker, WorkerEndedError
from .stages import configure, lower

_SIDE = 1024
"""Of both matrices. Their product fills a large GPU, and takes milliseconds on a small one."""
_TOLERANCE = 1e-2
"""Of the largest sum. Halves round by far less, and a misplaced term errs by far more."""
_BYTE_SPREAD = 20
"""Normal numbers times this fit a byte."""
_CLEARLY_FASTER = 1.1
_RUNS = 9
_PATIENCE_SECONDS = 120


class Outcome(NamedTuple):
    is_right: bool
    microseconds: float
    needs: tuple[str, ...]


def _product(rows: Array, weights: Array) -> ModuleOp:
    block = Block(arg_types=[d.tensor_type(rows.shape, rows.dtype)])
    constant = d.ConstantOp(weights, weights.dtype)
    layer = d.FullyConnectedOp(block.args[0], constant.result)
    block.add_ops([constant, layer, ReturnOp(layer.result)])
    return ModuleOp([FuncOp("main", (block.arg_types, layer.result_types), Region(block))])


def try_product(
    device: Device, compiler: CompilePass, side: int, of_bytes: bool = False
) -> Outcome:
    """Compiles, checks and times one square product, as a model's layer would be."""
    numbers = np.random.default_rng(0).standard_normal((2, side, side), np.float32)
    rows, weights = (_BYTE_SPREAD * numbers).astype(np.int8) if of_bytes else numbers
    module = _product(rows, weights)
    configure(module, compiler)
    program = lower(module, compiler)
    executable = Executable(program, device)
    found = np.asarray(executable([rows], on_device=False)[0])
    answer = rows.astype(np.float64) @ weights.T
    tolerance = 0 if of_bytes else _TOLERANCE * np.abs(answer).max()
    is_right = np.allclose(found, answer, rtol=0, atol=tolerance)
    return Outcome(is_right, sum(profile(executable, [rows], _RUNS).kernels), program.needs)


def _trials_on(address: tuple[int, int]) -> Callable[[CompilePass, int, bool], Outcome]:
    return partial(try_product, next(each for each in list_devices() if each.address == address))


def _wins(device: Device, plain: CompilePass, feature: str) -> bool:
    """In a process of its own, since a driver may crash on what it only seemed to have."""
    of_bytes = feature in matrix_units.DOTS
    with Worker(
        _trials_on,
        device.address,
        environment=pocl.worker_environment(),
        is_quiet=True,
        patience=_PATIENCE_SECONDS,
    ) as trial:
        own: Outcome = trial(replace(plain, **{feature: True}), _SIDE, of_bytes)
        if not (own.is_right and feature in own.needs):
            return False
        rival: Outcome = trial(plain, _SIDE, of_bytes)
    return own.microseconds * _CLEARLY_FASTER < rival.microseconds


@once
def _is_proven(device: Device, plain: CompilePass, feature: str) -> bool:
    """A verdict is remembered for good. A trial that broke off may be the host's doing, so that is
    remembered for a day."""
    verdict = cache.key("matrix trial", device.identity, cache.compiler_version(), plain, feature)
    broke_off = cache.key("broke off", verdict, date.today())
    if (stored := cache.load(verdict)) is not None:
        return stored == b"won"
    if cache.load(broke_off) is not None:
        return False
    try:
        wins = _wins(device, plain, feature)
    except (WorkerEndedError, DeviceError, CompileError):
        cache.store(broke_off, b"")
        return False
    cache.store(verdict, b"won" if wins else b"lost")
    return wins


def _has_integer_layers(module: ModuleOp) -> bool:
    return any(isinstance(op, d.ContractionOp) and is_exact(op) for op in module.walk())


def proven_dots(
    device: Device, target: str, module: ModuleOp | None, decided: Collection[str]
) -> dict[str, bool]:
    """The products of bytes, of which the target's first to win its trial is on."""
    proven: dict[str, bool] = dict.fromkeys(matrix_units.DOTS, False)
    claimed = [feature for feature in matrix_units.DOTS if device.features[feature]]
    # A CPU has wider products of its own.
    if device.is_cpu or target not in TARGETS or not proven.keys().isdisjoint(decided):
        return proven
    if not (claimed and module and _has_integer_layers(module)):
        return proven
    options: dict[str, Any] = device.features | device.speed | proven
    plain = CompilePass(target=target, **options)
    for feature in claimed:
        features = device.features | proven | {feature: True}
        dot = TARGETS[target].changed(**features).instruction("dot")
        if dot and dot.feature == feature and _is_proven(device, plain, feature):
            return proven | {feature: True}
    return proven


def proven_features(
    device: Device, target: str | None, precision: str | None, decided: Collection[str]
) -> dict[str, bool]:
    """The matrix features, each off unless it has won its trial. Those `decided` need none."""
    proven: dict[str, bool] = dict.fromkeys(matrix_units.FEATURES, False)
    # They multiply only halves, and only their vendor's target uses them.
    if target is None or target not in TARGETS or precision not in ("f16", "f16-fast"):
        return proven
    own = {instruction.feature for instruction in TARGETS[target].vendor.instructions}
    for feature in matrix_units.FEATURES:
        if feature in own and device.features[feature] and feature not in decided:
            options: dict[str, Any] = device.features | device.speed | {feature: False}
            plain = CompilePass(target=target, precision=precision, **options)
            proven[feature] = _is_proven(device, plain, feature)
    return proven
