"""From a model in any form to one that is ready on a device."""

import gc
import os
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, ParamSpec, TypeVar

from xdsl.dialects.builtin import ModuleOp

from ..dialects import main_function
from ..dialects.opencl import find_program
from ..dialects.verification import verify_module
from ..errors import CompileError, PassError, UnsupportedModelError
from ..frontend.importing.importer import import_tflite
from ..frontend.importing.signatures import keep_signature
from ..frontend.loading import (
    InputShapes,
    check_fixed_shapes,
    companions_of,
    parse_module,
    read_file,
)
from ..frontend.mlir.companions import Companions, model_path
from ..frontend.partitioning import Part, import_part
from ..frontend.tflite.model import ModelParts
from ..frontend.tflite.reader import read_model
from ..lowering import CompilePass
from ..lowering.selection.layouts import Layout, keep_layouts
from ..lowering.selection.site import launched_sites
from ..lowering.tuning.file import Tuning
from ..lowering.tuning.use_tuning import (
    Tuned,
    attach_tuning,
    attached_choices,
    heeded_options,
    warn_of_other_targets,
)
from ..lowering.vendors import detect_target
from ..lowering.vendors.options import carried_options, named_options
from ..passes.carry_state import carry_state
from ..passes.causal_mask import compute_causal_mask
from ..passes.debugging import run_passes
from ..plugins import load_plugins
from ..runtime import cache
from ..runtime.compiling.builders import shared_builders
from ..runtime.compiling.building import expect_kernels, start_building
from ..runtime.drivers.devices import (
    Device,
    device_to_compile_for,
    is_on_trial,
    select_device,
    start_device,
)
from ..runtime.execution.launcher import first_kernels
from ..runtime.execution.loading import GroupTooLargeError
from ..runtime.execution.state import State
from ..runtime.programs.blobs import Blob, let_go_of
from ..runtime.programs.program import Program
from ..runtime.programs.program_cache import load_program, store_program
from .fingerprint import fingerprint
from .garbage import few_collections
from .matrix_trial import proven_dots, proven_features
from .model import CompiledModel
from .repair import repair
from .resizing import layouts_of
from .stages import configure, lower, widen
from .tuning import DEFAULT_SECONDS, TuningStore, options_of, search, tuning_path, without_tuning

Source = str | os.PathLike[str] | bytes | memoryview | ModelParts | ModuleOp
T = TypeVar("T")
P = ParamSpec("P")
_BUNDLED = "<a language model>"

_USE_THE_DELEGATE = (
    "To run the rest on the device, give LiteRT's Interpreter a gpu_delegate(model)."
)


def target_of(device: Device) -> str:
    """The name of the target that a device gets unless another is asked for."""
    load_plugins()
    return detect_target(device.is_cpu, device.vendor, device.name)


def compiler_for(
    device: Device,
    target: str | None,
    precision: str | None,
    max_threads: int | None = None,
    module: ModuleOp | None = None,
    tuning: Tuning | None = None,
) -> CompilePass:
    """The pipeline for a target's rules, within what the device has.

    `target` may have options after its name. A target or a precision that is not given is
    the one that `module` carries, if it has one. A tuning's results are for the device as it
    describes that, so its description stands.
    """
    target, _ = without_tuning(target)
    carried = carried_options(module) if module else {}
    asked = named_options(target) if target else {}
    vendor: str = asked.get("target") or carried.get("target") or target_of(device)
    precision = precision or asked.get("precision") or carried.get("precision", "f32")
    options = heeded_options(tuning.options if tuning else options_of(device), vendor)
    options |= proven_features(device, vendor, precision, asked)
    options |= proven_dots(device, vendor, module, asked)
    if vendor == carried.get("target"):
        # The module may ask for less than the device has, but not for more.
        for name in (carried.keys() & options.keys()) - device.speed.keys():
            options[name] = min(carried[name], options[name])
    options |= asked | {"target": vendor, "precision": precision}
    if max_threads:
        options["max_threads"] = max_threads
    return CompilePass(**options)


def tuned(
    module: ModuleOp,
    store: TuningStore,
    seconds: float,
    target: str | None,
    precision: str | None,
    max_threads: int | None,
) -> Tuning:
    """The store's tuning, after a search for what it lacked of this graph, which is used up."""
    before = store.load_to_add()
    compiler = compiler_for(store.device, target, precision, max_threads, module, before)
    return store.add(before, search(module, compiler, before, store.device, seconds))


def with_groups_that_fit(load: Callable[[int | None], T]) -> T:
    """Calls `load`, which compiles for a `max_threads`, until the device accepts every kernel."""
    max_threads = None
    while True:
        try:
            return load(max_threads)
        except GroupTooLargeError as error:
            # A program that was compiled before does not change.
            if max_threads and error.max_threads >= max_threads:
                raise
            max_threads = error.max_threads


def _started(program: Program, device: Device) -> Program:
    start_building(device, first_kernels(program, device))
    return program


@dataclass(frozen=True)
class _ModelFile:
    """A file's content as it was read. Later writes to the file don't reach it."""

    name: str
    content: Blob
    companions: Companions
    section: Blob | None = None
    lengths: tuple[int, int] | None = None
    """These two are the `weights` and the `lengths` of `ModelParts`."""

    @staticmethod
    def read(source: str | os.PathLike[str] | bytes | memoryview | ModelParts) -> "_ModelFile":
        if isinstance(source, ModelParts):
            section = None if source.weights is None else Blob.of(source.weights)
            return replace(
                _ModelFile.read(source.file), name=_BUNDLED, section=section, lengths=source.lengths
            )
        if isinstance(source, str | os.PathLike):
            name = model_path(source)
            data = read_file(name)
        else:
            name = "<bytes>"
            data = source
        return _ModelFile(name, Blob.of(data), companions_of(data, name))

    @property
    def identity(self) -> object:
        section = self.section and self.section.digest
        return self.content.digest, section, self.lengths, self.name == _BUNDLED

    @property
    def parts(self) -> ModelParts:
        section = None if self.section is None else memoryview(self.section.data)
        return ModelParts(
            memoryview(self.content.data), section, self.lengths, has_float_layers=True
        )


@dataclass(frozen=True)
class _Request:
    precision: str | None
    target: str | None
    device: int | str | None
    input_shapes: InputShapes | None
    signature: str | None
    seconds: float = 0
    tuning_path: str | None = None
    carried: Mapping[str, str] = field(default_factory=dict[str, str])
    layouts: tuple[Layout, ...] = ()
    part: Part | None = None
    tuning: Tuning | None = None
    """Set once it has been read or made. Later changes of its file don't reach it."""
    max_threads: int | None = None
    """Set once the device has refused a program. The new one takes its place in the cache."""
    repaired: tuple[int, ...] = ()
    """Set, in the same way, once these sites have raised their flags."""
    chunks: int = 1
    has_causal_mask: bool = False

    def _device(self) -> Device:
        # Tuning runs kernels, so it needs the self-test's verdict first.
        return select_device(self.device) if self.seconds else device_to_compile_for(self.device)

    def _compiler(self, device: Device, module: ModuleOp) -> CompilePass:
        return compiler_for(
            device, self.target, self.precision, self.max_threads, module, self.tuning
        )

    def _after_tuning(self, source: ModuleOp | _ModelFile) -> "_Request":
        """With the search done, if one is asked for."""
        if not self.seconds:
            return self
        module = self._graph(source) if isinstance(source, ModuleOp) else self._module(source)
        if find_program(module):
            return replace(self, seconds=0)
        if self.carried:
            carry_state(main_function(module), self.carried)
        store = TuningStore(self._device(), self.tuning_path)
        tuning = tuned(module, store, self.seconds, self.target, self.precision, self.max_threads)
        return replace(self, seconds=0, tuning=tuning)

    def _warn_if_untuned(self, program: Program) -> None:
        """Of a file that has results, but none for this target and precision."""
        if not (self.tuning_path and self.tuning and self.tuning.results):
            return
        name = self.target or program.target
        compiler = compiler_for(self._device(), name, program.precision, tuning=self.tuning)
        target = attach_tuning(ModuleOp([]), self.tuning, compiler)
        # A device may have lowered that limit while it was tuned.
        lowered = (re.sub(r",max-threads=\d+", "", each) for each in self.tuning.targets)
        if target not in (*self.tuning.targets, *lowered):
            warn_of_other_targets(self.tuning_path, self.tuning, target)

    def compile(self, module: ModuleOp, device: Device) -> Program:
        compiler = self._compiler(device, module)
        if find_program(module):
            return lower(module, compiler)
        expect_kernels(device, ops=sum(1 for _ in module.walk()))
        if self.tuning:
            attach_tuning(module, self.tuning, compiler)
        if self.carried:
            carry_state(main_function(module), self.carried)
        if self.chunks > 1:
            widen(module, compiler, self.chunks)
        if self.has_causal_mask:
            compute_causal_mask(main_function(module))
        measured = Tuned(attached_choices(module))
        pinned = configure(module, compiler)
        if self.repaired:
            repair(module, self.repaired)
        if self.layouts:
            function = main_function(module)
            target = compiler.resolve(module)
            keep_layouts(function, target, self.layouts)
            # A kernel that was measured to be the quickest is worth a second copy of its weights.
            measured.overrule(s for s in launched_sites(function, target) if s.op not in pinned)
        program = lower(module, compiler, can_undo=bool(self.carried))
        return replace(program, repaired=self.repaired)

    def _graph(self, module: ModuleOp) -> ModuleOp:
        keep_signature(module := module.clone(), self.signature)
        check_fixed_shapes(module, self.input_shapes)
        return module

    def from_module(self, module: ModuleOp) -> Program:
        device = self._device()
        return _started(self.compile(self._graph(module), device), device)

    def _module(self, file: _ModelFile) -> ModuleOp:
        if self.part:
            return import_part(read_model(file.content.data), self.part, self.input_shapes)
        if file.name == _BUNDLED:
            keep_signature(module := import_tflite(file.parts, None, self.signature), None)
            return module
        try:
            module = parse_module(
                file.content.data,
                file.name,
                self.input_shapes,
                self.signature,
                companions=file.companions,
            )
        except UnsupportedModelError as error:
            raise UnsupportedModelError(f"{error}\n{_USE_THE_DELEGATE}") from None
        keep_signature(module, None)
        return module

    def from_file(self, file: _ModelFile, imported: list[ModuleOp]) -> Program:
        """It takes the file's graph out of `imported`, if that is there already."""
        device = self._device()
        compiler = compiler_for(device, self.target, self.precision)
        shapes = self.input_shapes and [[int(n) for n in shape] for shape in self.input_shapes]
        model = (
            file.identity,
            shapes,
            self.signature,
            dict(self.carried),
            self.chunks,
            self.has_causal_mask,
            self.layouts,
            self.part,
        )
        # A default that was not asked for yields to what the file carries.
        asked = self.target, self.precision
        extensions = fingerprint()
        version = cache.compiler_version()
        key = cache.key(model, asked, version, extensions, device.identity, compiler, self.tuning)
        is_reusable = extensions and not (self.max_threads or self.repaired)
        if (
            is_reusable
            and file.companions.follow_from_text
            and (program := load_program(key, file.content))
        ):
            return _started(program, device)
        module = imported.pop() if imported else self._module(file)
        program = _started(self.compile(module, device), device)
        # The IR is full of cycles, which would keep the unpacked weights alive beside the device's.
        del module
        gc.collect()
        if extensions and file.companions.follow_from_text:
            store_program(key, program, file.content)
        return program

    def reproduce(self, source: ModuleOp | _ModelFile) -> None:
        """Compile again under watch, which raises a pass's failure with a reproducer."""
        module = source.clone() if isinstance(source, ModuleOp) else self._module(source)
        compiler = self._compiler(self._device(), module)
        if self.tuning:
            attach_tuning(module, self.tuning, compiler)
        run_passes(module, [compiler])

    def _own_copy(self, source: Source | _ModelFile) -> ModuleOp | _ModelFile:
        """The source in a form that outlasts any change of the caller's file or module."""
        if isinstance(source, _ModelFile):
            return source
        if isinstance(source, ModuleOp):
            verify_module(source)
            return source.clone()
        # Starting a GPU's driver is most of a warm start, so reading and hashing run beside it.
        with ThreadPoolExecutor(1) as pool:
            file = pool.submit(_ModelFile.read, source)
            pool.submit(cache.compiler_version)
            start_device(self.device)
        return file.result()

    def _program(self, source: Source | _ModelFile) -> tuple[Program, "_Recompile | None"]:
        request = self
        own = self._own_copy(source)
        # The passes wait for the self-test and the probe, but the import need not.
        is_early = is_on_trial(self.device) and not self.seconds
        imported = [self._module(own)] if is_early and isinstance(own, _ModelFile) else []
        if not (self.seconds or self.repaired):
            request = replace(request, tuning=TuningStore(self._device(), self.tuning_path).load())
        try:
            request = request._after_tuning(own)
            if isinstance(own, ModuleOp):
                program = request.from_module(own)
            else:
                program = request.from_file(own, imported)
        except PassError:
            request.reproduce(own)
            raise
        if not self.repaired:
            request._warn_if_untuned(program)
        if program.flags and program.repaired is not None:
            return program, _Recompile(replace(request, max_threads=None), own)
        if isinstance(own, _ModelFile) and isinstance(source, str | os.PathLike):
            let_go_of(own.content, program.data)
        return program, None

    def start(
        self, source: Source | _ModelFile, state: State | None
    ) -> Callable[[], CompiledModel]:
        """Run the passes. Gives the function that puts their program on the device."""
        load_plugins()
        with few_collections():
            first = self._program(source)

        def load(max_threads: int | None) -> CompiledModel:
            smaller = replace(self, max_threads=max_threads)
            program, recompile = smaller._program(source) if max_threads else first
            return CompiledModel(program, self.device, state, recompile)

        return lambda: with_groups_that_fit(load)


@dataclass(frozen=True)
class _Recompile:
    request: _Request
    source: ModuleOp | _ModelFile

    def __call__(self, sites: tuple[int, ...], state: State) -> CompiledModel:
        return _at_once(replace(self.request, repaired=sites).start)(self.source, state)

    def __reduce__(self) -> tuple[Any, ...]:
        """A module can't be pickled, so the copy is as a stored program."""
        if isinstance(self.source, ModuleOp):
            return type(None), ()
        return _Recompile, (self.request, self.source)


def _seconds(tune: bool | float) -> float:
    seconds = DEFAULT_SECONDS if tune is True else float(tune)
    if not seconds >= 0:
        raise CompileError(f"tune must be True, False or a number of seconds, not {tune}")
    return seconds


def start_signature(
    source: Source,
    signature: str | None,
    *,
    precision: str | None = None,
    target: str | None = None,
    device: int | str | None = None,
    input_shapes: InputShapes | None = None,
    carried: Mapping[str, str] | None = None,
    state: State | None = None,
    tune: bool | float = False,
    tuning: str | os.PathLike[str] | None = None,
    beside: Iterable[CompiledModel] = (),
    part: Part | None = None,
    chunks: int = 1,
    has_causal_mask: bool = False,
) -> Callable[[], CompiledModel]:
    """As `compile_model`, for signatures that share `state`. Gives the function that loads it.

    Inside `shared_builders`, workers build its kernels until that is called.
    A memoryview is not copied, so it must never change.
    Each input in `carried` becomes state too, which the output named there replaces.
    `beside` holds the signature for other input shapes, whose weights it shares where it can.
    A delegate compiles one `part` in place of a signature.
    A prefill takes `chunks` times its tokens, unless `widen_prefill` raises its error.
    If it `has_causal_mask`, it takes that as `compute_causal_mask` says.
    """
    seconds = _seconds(tune)
    if carried and state:
        # The caller knows which part of such state counts, and rewinds an interrupted call.
        state.is_guarded = False
    path = tuning_path(target, tuning)
    request = _Request(precision, target, device, input_shapes, signature, seconds, path)
    layouts = () if seconds else layouts_of(beside)
    request = replace(request, carried=carried or {}, layouts=layouts, part=part, chunks=chunks)
    return replace(request, has_causal_mask=has_causal_mask).start(source, state)


def _at_once(start: Callable[P, Callable[[], T]]) -> Callable[P, T]:
    def start_and_load(*arguments: P.args, **options: P.kwargs) -> T:
        with shared_builders():
            return start(*arguments, **options)()

    return start_and_load


compile_signature = _at_once(start_signature)
