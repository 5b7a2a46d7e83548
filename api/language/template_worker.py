"""What the worker holds in which chat templates run. A request is JSON.

A template is a program from a model's file. No sandbox bounds all that one can ask for, such as
`'{:>9000000000}'.format('')`, but a process can be ended. It starts quickly, since it imports
nothing of tflgpu.
"""

import faulthandler
import importlib
import json
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NoReturn

_MOST_SECONDS = 5
_MOST_BYTES = 256 << 20
_MOST_ADDED_CHARACTERS = 1 << 20


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """The engines' own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _is_none_or_undefined(value: Any) -> bool:
    return value is None  # MiniJinja gives Python both as None.


_FUNCTIONS = {"raise_exception": _refuse, "strftime_now": time.strftime}


@lru_cache(maxsize=1)
def _as_litert_lm(source: str) -> Callable[..., str]:
    environment = importlib.import_module("minijinja").Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        debug=False,
        filters={"tojson": _to_json, "lstrip": str.lstrip, "rstrip": str.rstrip},
        tests={"none": _is_none_or_undefined},
        globals=_FUNCTIONS,
    )
    environment.add_template("template", source)
    return partial(environment.render_template, "template")


@lru_cache(maxsize=1)
def _as_transformers(source: str) -> Callable[..., str]:
    environment = importlib.import_module("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals.update(_FUNCTIONS, tools=None, documents=None)
    environment.filters["tojson"] = _to_json
    return environment.from_string(source).render


def _answer(line: str) -> dict[str, str]:
    source, is_from_bundle, context = json.loads(line)
    try:
        text = (_as_litert_lm if is_from_bundle else _as_transformers)(source)(**context)
    except MemoryError:
        sys.exit(1)
    except Exception as error:  # A template may fail in any way.
        return {"error": str(error).partition("\n")[0][:1000]}
    if len(text) > 2 * len(line) + _MOST_ADDED_CHARACTERS:
        sys.exit(1)
    return {"text": text}


def _answer_in_time(request: str) -> dict[str, str]:
    # Unlike a signal's handler, this also ends a loop in native code.
    faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
    reply = _answer(request)
    faulthandler.cancel_dump_traceback_later()
    return reply


def make() -> Callable[[str], dict[str, str]]:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return _answer_in_time
