"""What the kernels on warp-group products share: all but the way that weights are fetched."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from .... import dialects as d
from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file, instantiate, register_type
from ...codegen.prelude import Prelude
from ...selection.cost import MOST_JOINED_FLOPS, WARP, Work
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, groups_for
from ..conv.gemm import Gemm, finished_tensors

TEAM_COLUMNS = 64
STAGE_PIECES = 8
"""Of 16 bytes, in one row of an operand."""
_TEAM_THREADS = 4 * WARP
_MOST_THREADS = 512
_UNIT_LOCAL_BYTES = 227 * 1024


class Operands(NamedTuple):
    gemm: Gemm
    floats: bool
    """Whether they are floats, and take three products, or else halves."""
    weight_pieces: int = STAGE_PIECES
    """In a stage of one column, as it is stored."""
    matrices: int = 1

    @property
    def piece_values(self) -> int:
        return 4 if self.floats else 8

    @property
    def tap_pieces(self) -> int:
        return ceil_div(self.gemm.depth, self.piece_values)

    @property
    def stages(self) -> int:
        return ceil_div(self.gemm.taps * self.tap_pieces, STAGE_PIECES)

    @property
    def has_taps_innermost(self) -> bool:
        return self.gemm.kind == "FORWARD" and self.tap_pieces % STAGE_PIECES == 0


class _Tile(NamedTuple):
    """The sizes, and what follows from them alone."""

    rows: int
    row_teams: int
    column_teams: int
    splits: int
    buffers: int
    steps: int
    parts: int

    @property
    def threads(self) -> int:
        return _TEAM_THREADS * self.row_teams * self.column_teams * self.splits

    @property
    def shape(self) -> tuple[int, int]:
        """Of a work group."""
        return self.rows * self.row_teams, TEAM_COLUMNS * self.column_teams

    def counts(self, of: Operands) -> tuple[int, int]:
        rows, columns = self.shape
        return ceil_div(of.gemm.rows, rows), ceil_div(of.gemm.outputs * of.matrices, columns)

    def stage_pieces(self, of: Operands) -> tuple[int, int]:
        """Of a stage in the ring, and of one beside it."""
        rows, columns = self.shape
        stored = STAGE_PIECES * rows + of.weight_pieces * columns
        unpacked = STAGE_PIECES * columns * (of.weight_pieces < STAGE_PIECES)
        return stored, stored if of.floats else unpacked

    def local_bytes(self, of: Operands) -> int:
        (rows, columns), (stored, beside) = self.shape, self.stage_pieces(of)
        stages = self.steps * (self.buffers * stored + 2 * beside)
        return 16 * max(stages, self.splits * rows * (columns // 4 + 1))

    def turns(self, of: Operands) -> int:
        return of.stages // (self.steps * self.parts)

    def registers(self, of: Operands) -> int:
        origins = 3 * ceil_div(STAGE_PIECES * self.shape[0], self.threads)
        return self.rows // 2 * (1 + of.floats) + origins + 40

    def vectors(self, of: Operands) -> int:
        """That each thread finishes."""
        rows, columns = self.shape
        return ceil_div(rows * columns, 4 * of.matrices * self.threads)

    def batch(self, of: Operands) -> int:
        return ceil_div(self.vectors(of), ceil_div(self.vectors(of), 4))


def _misfit(tile: _Tile, of: Operands) -> str | None:
    if tile.threads > _MOST_THREADS or tile.registers(of) > min(255, 65536 // tile.threads):
        return "its tiles need more registers than a compute unit has"
    together = tile.steps * tile.parts
    if of.stages % together or (together > 1 and of.gemm.kind == "TRANSPOSED"):
        return "steps times parts must divide the stages of each sum"
    if tile.parts > 1 and of.gemm.phases > 1:
        return "only a single product can be summed in parts"
    return of.gemm.misaligned(of.piece_values, 4)


def _is_short(site: Site, tile: _Tile, of: Operands) -> bool:
    """In a function, as a joint kernel makes of it, each product waits for the one before."""
    return site.flops <= MOST_JOINED_FLOPS and tile.registers(of) <= 65536 // _MOST_THREADS


def _finishing_instructions(site: Site) -> int:
    return 30 + sum(80 if isinstance(op, d.Costly) else 8 for op in site.members)


def _instructions(rows: int, floats: bool) -> str:
    count = rows // 2
    return instantiate(
        "kernels/wgmma/instructions",
        shape=f"m64n{rows}" + ("k8.f32.tf32.tf32" if floats else "k16.f32.f16.f16"),
        registers=", ".join(f"%{i}" for i in range(count)),
        operands=f"%{count}, %{count + 1}, p, 1, 1" + ("" if floats else ", 0, 0"),
        last=count + 2,
        sums=", ".join(f'"+f"(sums[{i}])' for i in range(count)),
    )


class WgmmaKernel(Kernel, ABC):
    """`rows` are a team's pixels. `splits` teams, and `parts` work groups, share each sum."""

    SIZES: ClassVar = {
        "rows": (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 104, 112, 128, 160, 200, 224, 256),
        "row_teams": (1, 2),
        "column_teams": (1, 2, 4),
        "splits": (1, 2, 4),
        "buffers": (2, 3, 4, 6, 8),
        "steps": (1, 2, 3, 4),
        "parts": (1, 2, 3, 4, 6, 8, 9, 12, 16),
    }
    HAS_LARGE_LOCAL: ClassVar[bool] = True

    @abstractmethod
    def operands(self, site: Site) -> Operands: ...

    @abstractmethod
    def emit_weights(self, site: Site, code: Prelude) -> None:
        """Define what product.cl calls to fetch, unpack and scale them."""

    def defaults(self, site: Site) -> Sizes:
        return dict.fromkeys(self.SIZES, 1) | {"rows": 64, "buffers": 3}

    def threads(self, sizes: Sizes) -> int:
        return _Tile(**sizes).threads

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        return _Tile(**sizes).local_bytes(self.operands(site))

    def _shapes(self, of: Operands, units: int) -> Iterator[tuple[_Tile, bool]]:
        """Tiles that keep the device busy, and whether each has a compute unit to itself."""
        names = ("rows", "row_teams", "column_teams", "splits")
        for sizes in product(*map(self.SIZES.__getitem__, names)):
            tile = _Tile(*sizes, buffers=2, steps=1, parts=1)
            (rows, columns), tiles = tile.shape, math.prod(tile.counts(of)) * of.gemm.phases
            fills = rows < of.gemm.rows + 8 and columns < of.gemm.outputs * of.matrices + 64
            if not fills or tile.threads > _MOST_THREADS:
                continue
            if tiles > units and tile.splits == 1 and (rows >= 48 or tiles <= 2 * units):
                yield tile, False
            for parts in self.SIZES["parts"] if tile.threads > _TEAM_THREADS else ():
                is_busy = units // 2 < parts * tiles or (parts == 1 and rows <= 16)
                if is_busy and parts * tiles <= units and (parts == 1 or 2 * parts <= of.stages):
                    yield tile._replace(parts=parts), True

    def candidates(self, site: Site) -> Iterable[Sizes]:
        of, target = self.operands(site), site.target
        for shape, is_alone in self._shapes(of, target.compute_units) if target.hopper else ():
            for steps, buffers in product(self.SIZES["steps"], self.SIZES["buffers"]):
                tile = shape._replace(steps=steps, buffers=buffers)
                is_deep = steps * buffers >= min(4, of.stages // tile.parts)
                if (
                    (is_deep if is_alone else steps == 1 and buffers <= 4)
                    and buffers <= tile.turns(of) + 1
                    and tile.local_bytes(of) <= target.large_local_bytes
                    and not _misfit(tile, of)
                ):
                    yield tile._asdict()

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not site.target.hopper:
            return "the device has no warp-group products"
        return _misfit(_Tile(**sizes), self.operands(site))

    def work(self, site: Site, sizes: Sizes) -> Work:
        tile, of = _Tile(**sizes), self.operands(site)
        (rows, columns), (stored, beside), threads = tile.shape, tile.stage_pieces(of), tile.threads
        copies, products = of.gemm.depth % of.piece_values == 0, 12 if of.floats else 4
        stages, turns, is_split = of.stages // tile.parts, tile.turns(of), tile.parts > 1
        fetching = (10 if copies else 40) * ceil_div(STAGE_PIECES * rows, threads)
        moving = 3 * ceil_div(stored, threads) + 18 * ceil_div(beside, threads)
        stage = 10 + fetching + moving + 8 * products // tile.splits
        finishing = (20 if is_split else site.derived(_finishing_instructions)) + 5 * tile.splits
        chain = stages * stage + (1 + turns * of.floats) * tile.rows + tile.vectors(of) * finishing
        # In cycles, in each of which local memory gives one line.
        teams = tile.row_teams * tile.column_teams
        multiplying = products * teams * max(tile.rows // 2, (TEAM_COLUMNS + tile.rows) // 4)
        reused = min(of.gemm.taps, 3) if of.has_taps_innermost else 1
        finished = (2 + 2 * of.floats) * finished_tensors(site) / of.matrices / tile.parts
        reads = ceil_div(tile.vectors(of), tile.batch(of)) * (finished_tensors(site) - 1)
        resident = min(
            65536 // (threads * tile.registers(of)),
            _UNIT_LOCAL_BYTES // (tile.local_bytes(of) + 1024),
        )
        groups = math.prod(tile.counts(of)) * of.gemm.phases * tile.parts
        return Work(
            launches=1 + is_split,
            code=tile.steps * (stage + fetching) + tile.rows + tile.batch(of) * finishing,
            barriers=turns + 2,
            memory_waits=turns / (tile.buffers - 1) if copies else stages,
            misses=2 + (1 if is_split else reads),
            chain=chain,
            issues=chain * threads / WARP,
            accesses=stages * (multiplying + (stored + 2 * beside) / 8),
            bytes=16 * stages * (STAGE_PIECES * rows / reused + of.weight_pieces * columns),
            results=rows * columns * (finished + 8 * is_split),
        ).under(site.target.load(groups, threads, resident, _is_short(site, tile, of)))

    def _multiply(self, site: Site, tile: _Tile, code: Prelude) -> Launch:
        of = self.operands(site)
        gemm, source, (down, across) = of.gemm, code.buffer(of.gemm.input), tile.counts(of)
        gemm.emit(site, code)
        code.use_large_local()
        for name in ("tensor_cores", "split_floats", "wgmma/tile"):
            code.include(cl_file(f"kernels/{name}"))
        code.include(_instructions(tile.rows, of.floats))
        self.emit_weights(site, code)
        values, element = of.piece_values, "float" if of.floats else "half"
        is_stored = source and source.element == element and source.is_aligned(values)
        if source and is_stored and gemm.depth % values == 0:
            code.define(COPIES=True, INPUT_ADDRESS=f"({source.address})")
        else:
            read = code.clean_reader if of.floats else code.half_reader
            code.define(COPIES=False, input=read(gemm.input, 4))
        code.define(
            TILE_ROWS=tile.rows,
            **{name.upper(): size for name, size in tile._asdict().items() if name != "rows"},
            FLOATS=of.floats,
            WEIGHT_PIECES=of.weight_pieces,
            TAPS_INNERMOST=of.has_taps_innermost,
            COLUMN_TILES=across,
            BATCH=tile.batch(of),
            LOCAL_BYTES=tile.local_bytes(of),
            STAYS_ALONE=not _is_short(site, tile, of),
        )
        body = cl_file("kernels/wgmma/product").replace(" ENTRY(", f" {self.name}(")
        return Launch(body, (down * across, tile.parts, gemm.phases), tile.threads, self.name)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        tile, of = _Tile(**sizes), self.operands(site)
        if tile.parts == 1:
            code.define(FINISHED=register_type(d.dtype_of(site.root), 4))
            code.define(finish=code.finisher(site, 4), write=code.writer(site, 4))
            return self._multiply(site, tile, code)
        vectors, lanes = of.gemm.rows * ceil_div(of.gemm.outputs, 4), 4 * of.matrices
        partial = code.arguments.scratch(np.float32, tile.parts * vectors * lanes)

        def multiply(code: Prelude) -> Launch:
            code.define(PARTIAL=code.arguments.writes(partial), FINISHED=f"float{lanes}")
            return self._multiply(site, tile, code)

        code.launch_first(multiply)
        threads = _MOST_THREADS if vectors > _MOST_THREADS * site.target.compute_units else 128
        code.define(PARTIAL=code.arguments.reads(partial), SUM_VECTOR=f"float{lanes}")
        code.define(**site.bhwc.defines("DST"), ROWS=of.gemm.rows, OUTPUTS=of.gemm.outputs)
        code.define(PARTS=tile.parts, THREADS=threads, store=code.store(site, 4))
        body = cl_file("kernels/wgmma/combine")
        return Launch(body, groups_for(vectors, threads), threads, "wgmma_combine")
