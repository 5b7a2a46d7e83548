"""Prints a benchmark's JSON lines as a Markdown table, and draws its speed-ups as an SVG chart."""

import argparse
import json
import math
import statistics
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

Times = dict[str, dict[str, float]]
"""Milliseconds by model, then by runtime."""

COLOURS = ("#1f6fb2", "#7fb5e0", "#c4570b", "#f0a868", "#2e7d32", "#8bc98e", "#666666")
LEFT = 220
WIDTH = 560
TOP = 60
ROW = 26


def times_of(rows: Iterable[dict[str, Any]]) -> Times:
    times = Times()
    for row in rows:
        times.setdefault(row["model"], {})[row["peer"]] = row["ms"]
    return times


def runtimes_of(times: Times) -> list[str]:
    return list(dict.fromkeys(runtime for row in times.values() for runtime in row))


def speed_ups(times: Times) -> Times:
    """By peer, then by model: its time over ours in the same precision."""
    peers = sorted(name for name in runtimes_of(times) if not name.startswith("tflgpu"))
    ours = {peer: "tflgpu-f16" if peer.endswith("f16") else "tflgpu-f32" for peer in peers}
    return {
        peer: {m: row[peer] / row[own] for m, row in times.items() if {peer, own} <= row.keys()}
        for peer, own in ours.items()
    }


def table(times: Times) -> Iterator[str]:
    runtimes = runtimes_of(times)
    yield f"| model | {' | '.join(runtimes)} |"
    yield "| --- |" + " ---: |" * len(runtimes)
    for model, row in times.items():
        cells = (f"{row[name]:.3g}" if name in row else "" for name in runtimes)
        yield f"| {model} | {' | '.join(cells)} |"
    yield ""
    for peer, ratios in speed_ups(times).items():
        if ratios:
            mean = statistics.geometric_mean(ratios.values())
            least = min(ratios.values())
            yield f"- {peer}: {mean:.2f}x by geometric mean, at least {least:.2f}x"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def chart(times: Times) -> Iterator[str]:
    ratios = speed_ups(times)
    bottom = TOP + ROW * len(times)
    powers = [0, *(math.log2(ratio) for by_model in ratios.values() for ratio in by_model.values())]
    low = math.ceil(min(powers)) - 1
    high = math.floor(max(powers)) + 1

    def x_of(power: float) -> float:
        return LEFT + WIDTH * (power - low) / (high - low)

    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 50}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    yield f'<rect {size} fill="white"/>'
    for power in range(low, high + 1):
        stroke = "#ddd" if power else "black"
        yield f'<path d="M{x_of(power):.0f} {TOP}V{bottom}" stroke="{stroke}"/>'
        yield _text(x_of(power), bottom + 16, f"{2.0**power:g}x", "middle")
    yield _text(LEFT + WIDTH / 2, bottom + 38, "the peer's time over tflgpu's", "middle")
    middles = {model: TOP + ROW * (index + 0.5) for index, model in enumerate(times)}
    yield from (_text(LEFT - 10, y + 4, model, "end") for model, y in middles.items())
    for index, ((peer, by_model), colour) in enumerate(zip(ratios.items(), COLOURS, strict=False)):
        x = LEFT + 140 * (index % 4)
        y = 18 + 20 * (index // 4)
        dots = [(x, y), *((x_of(math.log2(r)), middles[m]) for m, r in by_model.items())]
        yield from (f'<circle cx="{a:.0f}" cy="{b:.0f}" r="5" fill="{colour}"/>' for a, b in dots)
        yield _text(x + 10, y + 4, peer, "start")
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("svg", type=Path)
    args = parser.parse_args()
    times = times_of(map(json.loads, args.results.read_text("utf-8").splitlines()))
    print("\n".join(table(times)))
    args.svg.write_text("\n".join(chart(times)) + "\n", "utf-8")


if __name__ == "__main__":
    main()
