"""The memories of all signatures in one table, and `model.bin`, which holds their contents."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ...errors import CompileError
from ..programs.program import Memory, Program

MAGIC = "tflgpu weights "
"""`model.bin` is a line that starts so and identifies the model, and then the contents in a row."""
_WORDS_AT_ONCE = 1 << 19


def checksum(data: bytes | memoryview) -> int:
    """As `checksum_of` in instance.h."""
    whole, total = len(data) // 8, 0
    words = np.frombuffer(data, "<u8", whole)
    for start in range(0, whole, _WORDS_AT_ONCE):
        piece = words[start : start + _WORDS_AT_ONCE]
        places = np.arange(start, start + len(piece), dtype=np.uint64)
        total += int(np.dot(piece, 2 * places + 1))
    return (total + int.from_bytes(data[8 * whole :], "little") * (2 * whole + 1)) % 2**64


class MemoryTable:
    """Equal data has one row, and so has each state."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.rows: list[Memory] = []
        self.contents: dict[int, bytes | memoryview] = {}
        """By row, for data and for the states that do not start as zeros."""
        self._shared: dict[tuple[str, str], int] = {}
        self.places = [self._add_program(program) for program in programs]
        """For each program, the row of each of its memories."""

    def _add_program(self, program: Program) -> dict[int, int]:
        places: dict[int, int] = {}
        in_order = sorted(enumerate(program.memories), key=lambda p: (p[1].parent, p[1].offset))
        for index, memory in in_order:
            if memory.kind in ("data", "state"):
                places[index] = self._share(memory, program)
            else:
                places[index] = len(self.rows)
                self.rows.append(replace(memory, parent=places.get(memory.parent, 0)))
        return places

    def _share(self, memory: Memory, program: Program) -> int:
        blob = program.data[memory.data]
        key = memory.kind, memory.id if memory.kind == "state" else blob.digest
        row = self._shared.setdefault(key, len(self.rows))
        if row == len(self.rows):
            self.rows.append(replace(memory, parent=0))
            if blob.data:
                self.contents[row] = blob.data
        if self.rows[row].size != memory.size:
            raise CompileError(
                f"the state {memory.id!r} has {self.rows[row].size} bytes in one signature, "
                f"and {memory.size} in {program.signature!r}"
            )
        return row

    def write(self, header: str, file: BinaryIO) -> None:
        file.write(header.encode())
        file.writelines(self.contents.values())


def header_for(tables: Sequence[str]) -> str:
    """The tables hold the contents' checksums, so they stand for the whole model."""
    return f"{MAGIC}{hashlib.sha256(''.join(tables).encode()).hexdigest()[:32]}\n"
