"""LiteRT's `Environment`. Models on a device always share its context, so this holds nothing."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class EnvironmentOptions:
    """Where LiteRT finds its libraries and its cache. tflgpu reads none of them."""

    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


class Environment:
    def __init__(self, options: EnvironmentOptions) -> None:
        self.options = options
        self.is_closed = False

    @classmethod
    def create(
        cls,
        options: EnvironmentOptions | str | None = None,
        *,
        runtime_path: str | None = None,
        compiler_plugin_path: str = "",
        dispatch_library_path: str = "",
        compiler_cache_dir: str = "",
    ) -> Environment:
        """A string for `options` is the `runtime_path`."""
        if isinstance(options, str) and runtime_path is None:
            runtime_path = options
            options = None
        by_keyword = EnvironmentOptions(
            runtime_path, compiler_plugin_path, dispatch_library_path, compiler_cache_dir
        )
        if options is None:
            return cls(by_keyword)
        if isinstance(options, str) or by_keyword != EnvironmentOptions():
            raise ValueError("give either `options` or paths by keyword")
        return cls(options)

    def close(self) -> None:
        """No new model can use it. Those that exist go on working."""
        self.is_closed = True

    def __enter__(self) -> Environment:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
