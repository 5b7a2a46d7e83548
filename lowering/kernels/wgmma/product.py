"""What the kernels on warp-group products share: all but the way that weights are fetched."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

from .... import dialects as d
from ....dialects.layout import ceil_div
from ...codegen.ctext import cl_file, instantiate, register_type
from ...codegen.prelude import Prelude
from ...selection.cost import WARP, Work
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes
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
        return 16 * max(self.buffers * stored + 2 * beside, self.splits * rows * (columns // 4 + 1))

    def registers(self, of: Operands) -> int:
        origins = 3 * ceil_div(STAGE_PIECES * self.shape[0], self.threads)
        return self.rows // 2 * (1 + of.floats) + origins + 40

    def vectors(self, of: Operands) -> int:
        """That each thread finishes."""
        rows, columns = self.shape
        return ceil_div(rows * columns, 4 * of.matrices * self.threads)

    def batch(self, of: Operands) -> int:
        return ceil_div(self.vectors(of), ceil_div(self.vectors(of), 4))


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
    """`rows` are a team's pixels, and `buffers` the stages of the ring."""

    SIZES: ClassVar = {
        "rows": (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 104, 112, 128, 160, 200, 224, 256),
        "row_teams": (1, 2),
        "column_teams": (1, 2, 4),
        "splits": (1, 2, 4),
        "buffers": (2, 3, 4, 6, 8),
    }
    HAS_LARGE_LOCAL: ClassVar[bool] = True

    @abstractmethod
    def operands(self, site: Site) -> Operands: ...

    @abstractmethod
    def emit_weights(self, site: Site, code: Prelude) -> None:
        """Define what product.cl calls to fetch, unpack and scale them."""

    def defaults(self, site: Site) -> Sizes:
        return {"rows": 64, "row_teams": 1, "column_teams": 1, "splits": 1, "buffers": 3}

    def threads(self, sizes: Sizes) -> int:
        return _Tile(**sizes).threads

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        return _Tile(**sizes).local_bytes(self.operands(site))

    def candidates(self, site: Site) -> Iterable[Sizes]:
        if not site.target.hopper:
            return
        of, units = self.operands(site), site.target.compute_units
        for sizes in self.all_sizes():
            tile = _Tile(**sizes)
            if tile.threads > _MOST_THREADS or tile.buffers > of.stages + 1:
                continue
            (rows, columns), (down, across) = tile.shape, tile.counts(of)
            groups = down * across * of.gemm.phases
            fills = rows < of.gemm.rows + 8 and columns < of.gemm.outputs * of.matrices + 64
            is_busy = groups >= units // 3 or rows <= 16
            if fills and is_busy and (groups <= 2 * units or (rows >= 48 and tile.splits == 1)):
                yield sizes

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        if not site.target.hopper:
            return "the device has no warp-group products"
        tile, of = _Tile(**sizes), self.operands(site)
        if tile.threads > _MOST_THREADS or tile.registers(of) > min(255, 65536 // tile.threads):
            return "its tiles need more registers than a compute unit has"
        return of.gemm.misaligned(of.piece_values, 4)

    def work(self, site: Site, sizes: Sizes) -> Work:
        tile, of = _Tile(**sizes), self.operands(site)
        (rows, columns), (stored, beside), threads = tile.shape, tile.stage_pieces(of), tile.threads
        copies, products = of.gemm.depth % of.piece_values == 0, 12 if of.floats else 4
        fetching = (10 if copies else 40) * ceil_div(STAGE_PIECES * rows, threads)
        moving = 3 * ceil_div(stored, threads) + 18 * ceil_div(beside, threads)
        stage = 40 + fetching + moving + 4 * products // tile.splits + of.floats * tile.rows // 2
        finishing = site.derived(_finishing_instructions) + 5 * tile.splits
        chain = of.stages * stage + tile.rows + tile.vectors(of) * finishing
        # In cycles, in each of which local memory gives one line.
        teams = tile.row_teams * tile.column_teams
        multiplying = products * teams * max(tile.rows // 2, (TEAM_COLUMNS + tile.rows) // 4)
        reused = min(of.gemm.taps, 3) if of.has_taps_innermost else 1
        resident = min(
            65536 // (threads * tile.registers(of)),
            _UNIT_LOCAL_BYTES // (tile.local_bytes(of) + 1024),
        )
        down, across = tile.counts(of)
        return Work(
            launches=1,
            code=stage + fetching + tile.rows + tile.batch(of) * finishing,
            barriers=of.stages + 2,
            memory_waits=of.stages / (tile.buffers - 1) if copies else of.stages,
            misses=2 + ceil_div(tile.vectors(of), tile.batch(of)) * (finished_tensors(site) - 1),
            chain=chain,
            issues=chain * threads / WARP,
            accesses=of.stages * (multiplying + (stored + 2 * beside) / 8),
            bytes=16 * of.stages * (STAGE_PIECES * rows / reused + of.weight_pieces * columns),
            results=(2 + 2 * of.floats) * rows * columns / of.matrices * finished_tensors(site),
        ).scaled(down * across * of.gemm.phases, resident, site.target.compute_units)

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        tile, of = _Tile(**sizes), self.operands(site)
        gemm, source, (down, across) = of.gemm, code.buffer(of.gemm.input), tile.counts(of)
        gemm.emit(site, code)
        code.use_large_local()
        for name in ("kernels/tensor_cores", "kernels/wgmma/tile"):
            code.include(cl_file(name))
        code.include(_instructions(tile.rows, of.floats))
        self.emit_weights(site, code)
        is_whole = gemm.depth % of.piece_values == 0 and source and source.is_aligned(of.piece_values)
        if source and is_whole and source.element == ("float" if of.floats else "half"):
            code.define(COPIES=True, INPUT_ADDRESS=f"({source.address})")
        else:
            read = code.clean_reader if of.floats else code.half_reader
            code.define(COPIES=False, input=read(gemm.input, 4))
        code.define(
            TILE_ROWS=tile.rows,
            **{name.upper(): sizes[name] for name in _Tile._fields[1:]},
            FLOATS=of.floats,
            WEIGHT_PIECES=of.weight_pieces,
            TAPS_INNERMOST=of.has_taps_innermost,
            COLUMN_TILES=across,
            BATCH=tile.batch(of),
            LOCAL_BYTES=tile.local_bytes(of),
            FINISHED=register_type(d.dtype_of(site.root), 4),
            finish=code.finisher(site, 4),
            write=code.writer(site, 4),
        )
        if tile.registers(of) > 65536 // _MOST_THREADS:
            code.define(STAYS_ALONE=True)
        body = cl_file("kernels/wgmma/product").replace(" ENTRY(", f" {self.name}(")
        return Launch(body, (down * across, 1, gemm.phases), tile.threads)
