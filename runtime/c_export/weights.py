"""The memories of all signatures in one table, and `model.bin`, which holds their contents."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from ...errors import CompileError
from ..programs.blobs import Blob
from ..programs.program import Memory, Program

MAGIC = "tflgpu weights "
"""`model.bin` is a line that starts so and identifies the model, and then the contents in a row."""


def header_for(parts: Iterable[str]) -> str:
    return f"{MAGIC}{hashlib.sha256(''.join(parts).encode()).hexdigest()[:32]}\n"


class Stored(NamedTuple):
    position: int
    checksum: int


class WeightsFile:
    """Contents that several targets have in common are in it once."""

    def __init__(self) -> None:
        self.size = len(header_for([]))
        self.stored: dict[Blob, Stored] = {}

    def add(self, blob: Blob) -> Stored:
        if blob not in self.stored:
            self.stored[blob] = Stored(self.size, zlib.crc32(blob.data))
            self.size += len(blob.data)
        return self.stored[blob]

    def write(self, header: str, file: BinaryIO) -> None:
        file.write(header.encode())
        file.writelines(blob.data for blob in self.stored)


class MemoryTable:
    """Equal data has one row, and so has each state."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.rows: list[Memory] = []
        self.contents: dict[int, Blob] = {}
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
                self.contents[row] = blob
        if self.rows[row].size != memory.size:
            raise CompileError(
                f"the state {memory.id!r} has {self.rows[row].size} bytes in one signature, "
                f"and {memory.size} in {program.signature!r}"
            )
        return row
