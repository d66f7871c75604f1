"""Prints line coverage by folder, and fails if it is under a floor.

usage: coverage.py LCOV_FILE SOURCE...
"""

import sys
from collections import defaultdict
from pathlib import Path

FLOORS = {"helper": 90, "all": 80}


def read_lines(report: Path) -> dict[Path, list[bool]]:
    """For each file, whether each of its lines of code ran."""
    files: dict[Path, list[bool]] = {}
    lines: list[bool] = []
    for record in report.read_text().splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            lines = files.setdefault(Path(value).resolve(), [])
        elif kind == "DA":
            # Some counts are differences, which a fork can take below zero. They count as not run.
            lines.append(0 < int(value.split(",")[1]) < 1 << 63)
    return files


def main(report: str, *sources: str) -> int:
    files = read_lines(Path(report))
    folders: dict[str, list[bool]] = defaultdict(list)
    for source in map(Path, sorted(sources)):
        if source.resolve() in files:
            folders[str(source.parent)] += files[source.resolve()]
        elif "\n{\n" in source.read_text():  # it has a function, and not just tables
            sys.exit(f"coverage: {source} is in no program: remove it, or run `make coverage` anew")
    folders["all"] = [ran for lines in folders.values() for ran in lines]
    short = False
    for name, lines in folders.items():
        share, floor = 100 * sum(lines) / len(lines), FLOORS.get(name, 0)
        short |= share < floor
        verdict = f"  {'UNDER' if share < floor else 'at least'} {floor}%" if floor else ""
        print(f"{name:20} {sum(lines):6} of {len(lines):6} lines {share:6.1f}%{verdict}")
    return int(short)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
