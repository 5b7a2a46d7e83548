"""The entry point of `gpu-serve`, which puts language models behind OpenAI's API."""

import sys
from collections.abc import Sequence

from ..common import run_tool


def main(argv: Sequence[str] | None = None) -> int:
    def tool() -> int:
        # Imported here, so that Ctrl-C during the slow imports ends as cleanly as any other.
        from .driver import run

        return run(sys.argv[1:] if argv is None else argv)

    return run_tool("gpu-serve", tool)
