"""Every builtin op is either supported or refused with a reason, and the manual says which."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as generated
from support.tflite_builder import build, given, op
from support.tflite_runners import run_litert

from tflgpu.errors import UnsupportedModelError
from tflgpu.frontend import import_tflite
from tflgpu.frontend.importing.refused_ops import REFUSED_OPS
from tflgpu.frontend.ops import COMPOSITE, TRANSLATORS

X = given(np.float32([1]))


def test_every_builtin_is_supported_or_refused():
    supported = [name for name, is_custom in TRANSLATORS if not is_custom]
    refused = [name for names in REFUSED_OPS.values() for name in names]
    builtins = [name for name in vars(generated.BuiltinOperator) if name.isupper()]
    assert sorted([*supported, *refused, COMPOSITE, "CUSTOM"]) == sorted(builtins)


@pytest.mark.parametrize("reason", REFUSED_OPS)
def test_the_manual_and_the_error_give_the_reason(reason):
    page, names = (Path(__file__).parents[2] / "docs" / "ops.md").read_text(), REFUSED_OPS[reason]
    assert f"| {', '.join(f'`{name}`' for name in names)} | {reason} |" in page
    for name in names:
        with pytest.raises(UnsupportedModelError, match=rf"\({name}\): {reason}"):
            import_tflite(build(op(name, X)))


def test_litert_lacks_what_is_refused_for_that_reason():
    for name in REFUSED_OPS["LiteRT has no kernel for it either"]:
        with pytest.raises(ValueError, match="Didn't find op"):
            run_litert(build(op(name, X)), [X.value])
