"""`widen-prefill` against the chunks run in turn, both in NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.language_models import TinyModel
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.api.language.embedders import _OnDevice
from tflgpu.dialects.interface import input_ports
from tflgpu.dialects.tensors import Spec, spec_of
from tflgpu.passes import CarryStatePass, ConvertToTflgpuPass, OptimizePass
from tflgpu.passes.widen_prefill import CannotWidenError, widen_prefill
from tflgpu.reference import run

LENGTH = 4
CHUNKS = 3
CAPACITY = 18


def caches_after(module, first, count):
    """Reads `count` tokens into caches that are full of stale numbers."""
    function = d.main_function(module)
    random = np.random.default_rng(0)
    reads = (op for op in module.walk() if isinstance(op, d.ReadStateOp))
    shapes = sorted((op.id.data, d.shape_of(op.result)) for op in reads)
    state = {name: np.float32(random.normal(size=shape)) for name, shape in shapes}
    tokens = random.integers(0, 96, 32)
    embeddings = random.normal(size=(32, LENGTH))
    names = [port.signature_name or port.name for port in input_ports(function)]
    specs = dict(zip(names, map(spec_of, function.args), strict=True))
    length = specs["input_pos"].size

    def fed(name, start):
        shape, dtype = specs[name]
        positions = np.arange(start, start + length)
        if name.endswith("mask"):
            ages = positions[:, None] - np.arange(shape[-1])
            seen = (ages >= 0) & (ages < (5 if name == "local_mask" else 99))
            return seen if dtype.kind == "b" else np.where(seen, 0, -np.inf)
        return {
            "input_pos": positions,
            "tokens": tokens[positions],
            "embeddings": embeddings[positions],
            "param_tensor": np.array([start, start + length, start + length, 0, 0, 0, 0]),
        }[name]

    for start in range(first, first + count, length):
        inputs = [fed(n, start).astype(specs[n].dtype).reshape(specs[n].shape) for n in names]
        run(module, inputs, state=state)
    return state


def assert_widens(module, first):
    expected = caches_after(module, first, CHUNKS * LENGTH)
    widen_prefill(d.main_function(module), CHUNKS)
    module.verify()
    assert (CHUNKS * LENGTH,) in map(d.shape_of, d.main_function(module).args)
    for name, cache in caches_after(module, first, CHUNKS * LENGTH).items():
        np.testing.assert_allclose(cache, expected[name], rtol=1e-4, atol=1e-5)


def assert_declines(module, reason):
    before = str(module)
    with pytest.raises(CannotWidenError, match=reason):
        widen_prefill(d.main_function(module), CHUNKS)
    assert str(module) == before


def prefill_of(form, **options):
    tiny = TinyModel(form, prefills=(LENGTH,), capacity=CAPACITY, **options)
    module = load_module(bytes(tiny), signature=f"prefill_{LENGTH}")
    for each in CarryStatePass(), ConvertToTflgpuPass(), OptimizePass():
        each.apply(Context(), module)
    return module


@pytest.mark.parametrize(
    ("form", "options"),
    [("generative", {}), ("hf", {"has_more_norms": True}), ("hf_bool", {"window": 5})],
)
def test_each_converters_form_is_widened(form, options):
    assert_widens(prefill_of(form, **options), first=5)


@pytest.mark.parametrize("options", [{"window": 5, "ring": 8}, {"recurrence": "tokens"}])
def test_a_ring_and_a_recurrence_are_declined(options):
    assert_declines(prefill_of("hf_bool", **options), "mixes tokens|reads a state")


class Layer:
    """Writes its tokens to one cache, and what they attend to there to another.

    All of a token's axes that can be have the length of a chunk, so that sizes tell nothing.
    """

    def __init__(self):
        types = {
            "embeddings": d.tensor_type((1, LENGTH, LENGTH)),
            "input_pos": d.tensor_type((LENGTH,), np.int32),
            "mask": d.tensor_type((1, 1, LENGTH, CAPACITY), np.bool_),
        }
        self.block = Block(arg_types=types.values())
        for argument, name in zip(self.block.args, types, strict=True):
            argument.name_hint = name
        self.x, self.positions, self.mask = self.block.args

    def __call__(self, kind, *operands, **options):
        values = [self(d.ConstantOp, x) if self._is_data(kind, x) else x for x in operands]
        self.block.add_op(op := kind(*values, **options))
        return op.results[0] if op.results else None

    @staticmethod
    def _is_data(kind, operand):
        return isinstance(operand, np.ndarray) and kind is not d.ConstantOp

    def looked_up(self, table):
        rows = self(d.GatherOp, table, self.positions, 0)
        return self(d.ReshapeOp, rows, (1, 1, LENGTH, CAPACITY))

    def module(self, x=None, first=None, mask=None, cache=lambda _old, new: new, **attention):
        first = first or self(d.SliceOp, self.positions, [0], [1])
        starts = self(d.PadOp, first, [1], [2])

        def write(name, rows):
            old = self(d.ReadStateOp, name, Spec((1, CAPACITY, 1, LENGTH), np.dtype(np.float32)))
            new = self(d.UpdateSliceOp, old, rows, starts)
            self(d.WriteStateOp, old, new)
            return old, new

        heads = self(d.ReshapeOp, x or self.x, (1, LENGTH, 1, LENGTH))
        keys = cache(*write("keys", heads))
        mask = mask or self.mask
        write("seen", self(d.AttentionOp, heads, keys, keys, mask, scale=1.0, **attention))
        self.block.add_op(ReturnOp())
        return ModuleOp([FuncOp("main", (self.block.arg_types, []), Region(self.block))])


SQUARE = np.float32(np.random.default_rng(1).normal(size=(LENGTH, LENGTH)))
CAUSAL = np.tri(CAPACITY, dtype=bool)


def changed(table, row, key):
    table = table.copy()
    table[row, key] ^= True
    return table


def swapped(f, x):
    return f(d.TransposeOp, x, [0, 2, 1])


WIDENED = {
    "a row for all tokens": lambda f: {"x": f(d.AddOp, f.x, SQUARE[:1])},
    "a product": lambda f: {"x": f(d.MatMulOp, f.x, SQUARE)},
    "a product from the left": lambda f: {"x": swapped(f, f(d.MatMulOp, SQUARE, swapped(f, f.x)))},
    "a mean of channels": lambda f: {"x": f(d.SubOp, f.x, f(d.MeanOp, f.x, [2]))},
    "reversed channels": lambda f: {"x": f(d.SliceOp, f.x, [0, 0, 3], [1, 4, 4], [1, 1, -1])},
    "a table of masks": lambda f: {"mask": f.looked_up(CAUSAL)},
    "a window in the graph": lambda f: {
        "mask": f(d.LogicalAndOp, f.mask, f.looked_up(~np.tri(CAPACITY, k=-3, dtype=bool)))
    },
    "a scaled cache": lambda f: {"cache": lambda _, new: f(d.MulOp, new, SQUARE[0])},
    "the converters' fill": lambda _: {"fill": -1e4},
}
MIXES = {
    "a row for each token": lambda f: f(d.AddOp, f.x, SQUARE),
    "a product over tokens": lambda f: f(d.MatMulOp, SQUARE, f.x),
    "a product of tokens": lambda f: f(d.MatMulOp, f.x, f.x),
    "a layer over tokens": lambda f: swapped(f, f(d.FullyConnectedOp, swapped(f, f.x), SQUARE)),
    "a softmax over tokens": lambda f: swapped(f, f(d.SoftmaxOp, swapped(f, f.x))),
    "tokens with channels": lambda f: f(d.AddOp, f.x, swapped(f, f.x)),
    "a mean of tokens": lambda f: f(d.SubOp, f.x, f(d.MeanOp, f.x, [1])),
    "the first token": lambda f: f(d.SubOp, f.x, f(d.SliceOp, f.x, [0, 0, 0], [1, 1, 4])),
    "a split of the tokens": lambda f: f(d.ReshapeOp, f.x, (2, 2, 4)),
    "a shift": lambda f: f(d.SliceOp, f(d.PadOp, f.x, [0, 1, 0], [0, 0, 0]), [0, 0, 0], [1, 4, 4]),
}
SEES_LATER = "may see the positions after"
DECLINED = {
    "reversed tokens": (
        "does not write a row",
        lambda f: {"x": f(d.SliceOp, f.x, [0, 3, 0], [1, 4, 4], [1, -1, 1])},
    ),
    "swapped tokens": ("writes off", lambda f: {"x": swapped(f, f.x)}),
    "the second position": ("writes off", lambda f: {"first": f(d.SliceOp, f.positions, [1], [1])}),
    "a fixed position": ("writes off", lambda f: {"first": f(d.ConstantOp, np.int32([1]))}),
    "a ring's position": (
        "writes off",
        lambda f: {"first": f(d.FloorModOp, f(d.SliceOp, f.positions, [0], [1]), np.int32([8]))},
    ),
    "the old cache": ("reads a state", lambda _: {"cache": lambda old, _new: old}),
    "one later key": (SEES_LATER, lambda f: {"mask": f.looked_up(changed(CAUSAL, 16, 17))}),
    "an empty row": (SEES_LATER, lambda f: {"mask": f.looked_up(changed(CAUSAL, 0, 0))}),
    "an inverted mask": (SEES_LATER, lambda f: {"mask": f(d.LogicalNotOp, f.mask)}),
    "a mild fill": (SEES_LATER, lambda _: {"fill": -10.0}),
}


@pytest.mark.parametrize("name", WIDENED)
def test_what_keeps_tokens_apart_is_widened(name):
    layer = Layer()
    assert_widens(layer.module(**WIDENED[name](layer)), first=CAPACITY - CHUNKS * LENGTH)


@pytest.mark.parametrize("name", MIXES)
def test_what_mixes_tokens_is_declined(name):
    layer = Layer()
    assert_declines(layer.module(x=MIXES[name](layer)), "mixes tokens")


@pytest.mark.parametrize("name", DECLINED)
def test_what_depends_on_the_chunks_is_declined(name):
    reason, make = DECLINED[name]
    layer = Layer()
    assert_declines(layer.module(**make(layer)), reason)


def test_an_embedder_takes_a_wide_calls_tokens_a_chunk_at_a_time():
    lengths = []

    class Doubling:
        def __init__(self, length):
            self.inputs = [SimpleNamespace(shape=(1, length))]

        def __call__(self, tokens):
            lengths.append(tokens.size)
            return [2 * tokens]

    embedder = _OnDevice(map(Doubling, (1, 4, 8)))
    assert embedder(list(range(12))).ravel().tolist() == list(range(0, 24, 2))
    assert lengths == [4, 4, 4]
