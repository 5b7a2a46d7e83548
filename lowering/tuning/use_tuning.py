"""Brings a tuning file's choices into the module, where later passes find them."""

import warnings
from abc import ABC
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, StringAttr

from ...dialects import Choice, KernelAttr
from ...errors import CompileError, TuningWarning
from ..device import Device
from ..kernels import KERNELS
from ..selection.rules import Prefer, Rule
from ..selection.site import Site
from ..vendors import TARGETS
from ..vendors.options import SetTargetPass, TargetedPass, carried_options, named_options
from .file import BY_THE_RULES, Tuning, other_version, read_tuning, warn_of_age
from .subjects import layer_subject, model_subject

_KEY = "tflgpu.tuning"
"""A module's choices by subject, from `use-tuning` until `select-kernels`."""


def heeded_options(described: Mapping[str, int | bool], vendor: str) -> dict[str, Any]:
    """Of those that describe a device, the ones that this vendor's target takes."""
    options = dict(described)
    if not (vendor in TARGETS and TARGETS[vendor].vendor.follows_device_lanes):
        options.pop("lanes", None)
    return options


def read_checked(path: str) -> Tuning:
    """A file whose options all describe a device. Another version's unknown ones are left out."""
    tuning = read_tuning(path)
    typical = TARGETS["generic"].settings()
    known = {field.name for field in fields(Device)} & vars(SetTargetPass()).keys()
    options = dict(tuning.options)
    for name, value in tuning.options.items():
        if name not in known and other_version(tuning):
            del options[name]
        elif name not in known or isinstance(value, bool) != isinstance(typical[name], bool):
            raise CompileError(f"{path} is damaged: a device has no option {name}={value}")
    return replace(tuning, options=options)


def asked_options(module: ModuleOp, asked: TargetedPass) -> dict[str, Any]:
    """What the pass and the module say, which always includes a target and a precision."""
    asked.resolve(module)
    return carried_options(module) | asked.options()


def target_text(tuning: Tuning, asked: dict[str, Any]) -> str:
    """What a result is for, as in `nvidia,precision=f16,ptx=false`.

    It leaves out `lanes`, which is only a default for the tile sizes that results spell out.
    """
    vendor = asked["target"]
    usual = TARGETS[vendor].settings() | heeded_options(tuning.options, vendor)
    unusual = {
        name.replace("_", "-"): str(value).lower()
        for name, value in sorted(asked.items())
        if name not in ("target", "precision", "lanes") and value != usual[name]
    }
    settings = {"precision": asked["precision"], **unusual}
    return ",".join([vendor, *(f"{name}={value}" for name, value in settings.items())])


def attach_tuning(module: ModuleOp, tuning: Tuning, asked: TargetedPass) -> str:
    """Give the module the file's device, and its choices for this target. Gives `target_text`."""
    options = asked_options(module, asked)
    target = target_text(tuning, options)
    SetTargetPass(**heeded_options(tuning.options, options["target"]) | options).resolve(module)
    module.attributes.pop(_KEY, None)
    if choices := tuning.choices(target):
        module.attributes[_KEY] = DictionaryAttr({s: StringAttr(c) for s, c in choices.items()})
    return target


def attached_choices(module: ModuleOp) -> dict[str, str]:
    found = module.attributes.get(_KEY)
    choices = found.data.items() if isinstance(found, DictionaryAttr) else ()
    return {subject: text.data for subject, text in choices if isinstance(text, StringAttr)}


def warn_of_other_targets(name: str, tuning: Tuning, target: str) -> None:
    message = f"{name} has no results for {target}, only for {' and '.join(tuning.targets)}"
    warnings.warn(f"{message}. The model is not tuned", TuningWarning, stacklevel=2)


def plan_options(choice: str) -> dict[str, Any]:
    options = {} if choice == BY_THE_RULES else named_options(f",{choice}")
    return {name: value for name, value in options.items() if name != "target"}


@dataclass(frozen=True)
class Tuned(Rule):
    """The kernel that was the quickest for such a layer, if it fits this one."""

    choices: dict[str, str]

    @staticmethod
    def taken_from(module: ModuleOp) -> "Tuned":
        rule = Tuned(attached_choices(module))
        module.attributes.pop(_KEY, None)
        return rule

    def choose(self, site: Site) -> tuple[Choice, str] | None:
        text = self.choices.get(layer_subject(site), BY_THE_RULES) if self.choices else BY_THE_RULES
        if text == BY_THE_RULES:
            return None
        choice = Choice.parse(text)
        if choice.kernel not in KERNELS:
            message = f"the tuning names a kernel {choice.kernel!r}, which this tflgpu lacks"
            warnings.warn(f"{message}. The rules choose another", TuningWarning, stacklevel=2)
            return None
        found = Prefer(choice.kernel, dict(choice.sizes)).choose(site)
        return found and (found[0], "it was the quickest on the device")

    def overrule(self, sites: Iterable[Site]) -> None:
        for site in sites:
            if found := self.choose(site):
                site.op.attributes["kernel"] = KernelAttr(found[0])


@dataclass(frozen=True)
class TunedPass(TargetedPass, ABC):
    tuning: str | None = None
    """A tuning file, for `compile` and `use-tuning` alone. The other options overrule it."""


@dataclass(frozen=True)
class UseTuningPass(TunedPass):
    """Follow a tuning file: take its device, and this model's blocks and storage.

    It takes an optimised graph, and leaves the file's kernels in the module for `select-kernels`.
    """

    name = "use-tuning"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.tuning is not None:
            self._attach_file(op, self.tuning)
        if choices := attached_choices(op):
            plan = plan_options(choices.get(model_subject(op), BY_THE_RULES))
            SetTargetPass(**plan | asked_options(op, self)).resolve(op)

    def _attach_file(self, module: ModuleOp, path: str) -> None:
        tuning = read_checked(path)
        options = asked_options(module, self)
        target = target_text(tuning, options)
        if tuning.targets and target not in tuning.targets:
            warn_of_other_targets(path, tuning, target)
            if all(other.partition(",")[0] != options["target"] for other in tuning.targets):
                return  # It describes another vendor's device.
        if difference := other_version(tuning):
            warn_of_age(path, difference)
        attach_tuning(module, tuning, self)
        if (choices := attached_choices(module)) and model_subject(module) not in choices:
            message = f"{path} was tuned for other models, or other input shapes"
            warnings.warn(f"{message}. Only equal layers gain", TuningWarning, stacklevel=2)
