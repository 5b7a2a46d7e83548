"""One run in the Trace Event format, which Perfetto and chrome://tracing open."""

import json
from typing import Any

from ...runtime.profiling.inspection import Profile
from ...runtime.programs.program import Program
from .wording import ops_text

_TRANSFERS = 0
_KERNELS = 1


def _span(name: str, track: int, start: float, length: float, **details: Any) -> dict[str, Any]:
    times = {"ts": start, "dur": length}
    return {"ph": "X", "name": name, "pid": 0, "tid": track, **times, "args": details}


def _title(kind: str, track: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": f"{kind}_name", "pid": 0, "tid": track, "args": {"name": name}}


def trace_json(program: Program, profile: Profile, device: str) -> str:
    """Host and device have separate clocks, so the transfers are put right beside the kernels."""
    events = [
        _title("process", _TRANSFERS, device),
        _title("thread", _TRANSFERS, "transfers"),
        _title("thread", _KERNELS, "kernels"),
        _span("upload", _TRANSFERS, 0, profile.upload),
    ]
    for number, (start, length) in zip(profile.order, profile.timeline, strict=True):
        dispatch = program.dispatches[number]
        events.append(
            _span(
                ops_text(dispatch.covers) or dispatch.choice,
                _KERNELS,
                profile.upload + start,
                length,
                kernel=number,
                variant=dispatch.choice,
                tensors=dispatch.tensors,
                shape=dispatch.shape,
                flops=dispatch.flops,
                bytes=dispatch.traffic,
            )
        )
    end = profile.upload + max(map(sum, profile.timeline), default=0)
    events.append(_span("download", _TRANSFERS, end, profile.download))
    return json.dumps({"traceEvents": events})
