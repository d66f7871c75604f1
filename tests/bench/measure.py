"""Timing commands against each other, and the rows of the result table."""

import json
import shlex
import statistics
from dataclasses import dataclass
from typing import Any, Sequence

from harness import User


@dataclass
class Row:
    what: str
    detail: str  # the raw figures behind `value`
    value: float
    target: "float | None"  # None for a figure that is only shown
    at_least: bool = False  # whether higher is better
    unit: str = "x"

    def verdict(self) -> str:
        if self.target is None:
            return ""
        met = self.value >= self.target if self.at_least else self.value <= self.target
        return "met" if met else "MISSED"


def medians(user: User, commands: Sequence[Sequence[Any]], runs: int = 400,
            **options: Any) -> list[float]:
    """Each command's median time in ms. They take turns, so that noise hits all alike."""
    rounds = min(10, runs // 4)
    report = user.top / "hyperfine.json"
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        user.host("hyperfine", "-N", "--warmup", "1", "--runs", str(runs // rounds),
                  "--export-json", report, *(shlex.join(map(str, argv)) for argv in commands),
                  timeout=600, **options)
        for mine, result in zip(times, json.loads(report.read_text())["results"]):
            mine += result["times"]
    return [statistics.median(mine) * 1000 for mine in times]


def ratio(what: str, ours: float, peer: float, target: "float | None") -> Row:
    return Row(what, f"{ours:.2f} ms / {peer:.2f} ms", ours / peer, target)
