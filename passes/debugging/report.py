"""What each pass of a run did, and how long it took."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class PassRecord:
    """Of one place in a pipeline. Its figures add up all the times that the pass ran there."""

    name: str
    ops_before: int
    runs: int = 0
    seconds: float = 0
    ops_added: int = 0
    rewrites: Counter[str] = field(default_factory=Counter[str])
    """By pattern."""
    inner: dict[int, PassRecord] = field(default_factory=dict[int, "PassRecord"])
    """A pipeline's passes, in the order in which they first ran."""

    def walk(self, depth: int = 0) -> Iterator[tuple[int, PassRecord]]:
        yield depth, self
        for record in self.inner.values():
            yield from record.walk(depth + 1)


@dataclass
class PassReport:
    passes: list[PassRecord] = field(default_factory=list[PassRecord])
    rewrites: list[str] = field(default_factory=list[str])
    """A line for each, with its number, its pattern and its op."""
    checked: int = 0
    """How many runs of a pass changed the module, and were then compared with the reference."""

    def _records(self) -> Iterator[tuple[int, PassRecord]]:
        return (found for record in self.passes for found in record.walk())

    def times(self) -> str:
        """A line for each pass, with a pipeline's own passes set in below it."""
        lines: list[str] = []
        for depth, record in self._records():
            name = "  " * depth + record.name
            if record.runs == 1:
                ops = f"{record.ops_before} -> {record.ops_before + record.ops_added} ops"
            else:
                ops = f"{record.ops_added:+} ops in {record.runs} runs"
            lines.append(f"{1000 * record.seconds:9.1f} ms  {name:<28} {ops}")
        return "\n".join(lines)

    def counts(self) -> str:
        """A line for each pattern that rewrote anything."""
        lines = [
            f"{count:9}  {record.name:<24} {pattern}"
            for _, record in self._records()
            for pattern, count in record.rewrites.most_common()
        ]
        return "\n".join([*lines, f"{len(self.rewrites):9}  rewrites in all"])
