"""What the .cl files must declare, and what only the instructions may hold."""

import re
from pathlib import Path

import pytest

from tflgpu.lowering.codegen.helpers import helper_of

LOWERING = Path(__file__).parents[2] / "lowering"
FILES = [path for path in sorted(LOWERING.rglob("*.cl")) if not path.match("joint*")]
DEFINITION = re.compile(
    r"^INLINE \S+(?: const \w+)? \*?([\w${}]+)\("
    r"|^typedef (?:[^{;]*\{[^}]*\} |[\w ]+? \*?)(\w+)(?:;| __attribute__)",
    re.MULTILINE,
)


def test_each_file_declares_the_symbols_that_it_defines():
    for path in FILES:
        defined = {"".join(names) for names in DEFINITION.findall(path.read_text())}
        assert set(helper_of(path.read_text()).symbols) == defined, path


def test_only_instructions_hold_assembly():
    assert all(
        "instructions" in path.parts for path in FILES if re.search(r"\basm\b", path.read_text())
    )


@pytest.mark.parametrize(
    "path",
    [
        p
        for v in ("nvidia", "amd", "intel")
        for p in sorted(LOWERING.glob(f"instructions/{v}/*.cl"))
    ],
    ids=lambda p: p.stem,
)
def test_plain_c_has_all_that_a_vendor_spells(path):
    spelled = helper_of(path.read_text())
    plain = (LOWERING / "instructions" / "plain" / path.name).read_text()
    private = re.findall(r"^#undef (\w+)", path.read_text(), re.MULTILINE)
    offered = {*spelled.symbols, *spelled.macros}.difference(private)
    assert [name for name in offered if name not in plain] == []
