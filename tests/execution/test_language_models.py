"""`LanguageModel` on the device. The host's side has its own tests, in tests/unit."""

import numpy as np
import pytest
from support.language_models import TinyModel
from xdsl.context import Context

from tflgpu.api import LanguageModel, load_module
from tflgpu.dialects import main_function
from tflgpu.dialects.interface import input_ports
from tflgpu.dialects.opencl import find_program
from tflgpu.lowering import CompilePass
from tflgpu.passes.carry_state import carry_state
from tflgpu.runtime.programs.program import from_ir

TOKENS = np.random.default_rng(1).integers(0, 96, 32).tolist()


def test_two_models_each_keep_their_own_context():
    tiny = TinyModel("generative", "int4_blocks", layers=1)
    first, second = (LanguageModel(bytes(tiny)) for _ in range(2))

    def check(model, tokens):
        expected = tiny.logits(model.tokens + tokens)
        assert np.linalg.norm(model.feed(tokens) - expected) < 1e-4 * np.linalg.norm(expected)

    check(first, TOKENS[:11])
    check(second, TOKENS[:4:-1])
    check(first, TOKENS[11:12])
    second.reset()
    check(second, TOKENS[3:6])
    check(first, TOKENS[12:26])
    check(first, TOKENS[26:])


@pytest.mark.parametrize("signature", ["decode", "prefill_8"])
def test_each_step_can_be_made_again_and_so_is_joined(signature):
    module = load_module(bytes(TinyModel("generative", "int8", layers=2)), signature=signature)
    names = [port.signature_name for port in input_ports(main_function(module))]
    carry_state(main_function(module), {name: name for name in names if name.startswith("kv_")})
    CompilePass(target="nvidia", precision="f16", ptx=True).apply(Context(), module)
    program = from_ir(find_program(module))
    assert program.repeatable
    assert sum(join.count for join in program.joins) == len(program.dispatches)
