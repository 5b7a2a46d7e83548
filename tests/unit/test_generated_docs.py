"""The pages on dialects and passes are those that the code generates today."""

import re

import pytest
from support.generated_docs import DOCS, PAGES

from tflgpu.dialects import main_function
from tflgpu.frontend.mlir.text import parse_mlir


@pytest.mark.parametrize("file", PAGES)
def test_page_is_current(file):
    advice = "run: python tests/support/generated_docs.py"
    assert (DOCS / file).read_text("utf-8") == PAGES[file](), advice


def test_the_example_of_the_syntax_parses():
    (example,) = re.findall(r"```mlir\n(.*?)```", PAGES["dialects.md"](), re.DOTALL)
    function = main_function(parse_mlir(example.encode(), "dialects.md"))
    assert "tflgpu.conv2d" in [op.name for op in function.body.ops]
