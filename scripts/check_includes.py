"""Checks that includes point one way, down the layers that scripts/layers.txt lists.

usage: check_includes.py [TOP]
"""

import os
import re
import sys
from pathlib import Path
from typing import Iterator

LAYERS = "scripts/layers.txt"
SOURCE = ("base", "helper", "manager", "registry", "tui")
SEARCHED = (".", "manager")  # as -I in mk/build.mk
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Layers:
    def __init__(self, text: str) -> None:
        self.heights: dict[str, int] = {}
        self.alone: set[str] = set()
        self.front_ends: set[str] = set()
        for height, line in enumerate(text.splitlines()):
            for word in line.partition("#")[0].split():
                folder = word.lstrip("!@")
                if folder in self.heights:
                    sys.exit(f"{LAYERS}: {folder} is listed twice; keep one")
                self.heights[folder] = height
                if word.startswith("!"):
                    self.alone.add(folder)
                if word.startswith("@"):
                    self.front_ends.add(folder)

    def front_end_of(self, folder: str) -> str | None:
        return next((top for top in self.front_ends if Path(folder).is_relative_to(top)), None)

    def objection(self, user: str, used: str) -> str | None:
        if user == used:
            return None
        if used not in self.heights:
            return f"{used} has no layer"
        if alone := self.alone & {user, used}:
            return f"{min(alone)} stands alone"
        ours, theirs = self.front_end_of(user), self.front_end_of(used)
        if ours and theirs and ours != theirs:
            return f"{ours} and {theirs} are two front ends, which share code only through ops"
        if self.heights[used] >= self.heights[user]:
            return f"{used} is not below {user}"
        return None


def includes(file: Path) -> Iterator[tuple[int, str]]:
    """Each line that includes a file of the tree, and that file, however its path is spelt."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            starts = [str(file.parent), *SEARCHED]
            places = (os.path.normpath(Path(start, match[1])) for start in starts)
            if found := next(filter(os.path.isfile, places), None):
                yield number, found


def faults(layers: Layers) -> Iterator[str]:
    files = sorted(file for top in SOURCE for file in Path(top).rglob("*.[ch]"))
    for folder in sorted(set(layers.heights) - {str(file.parent) for file in files}):
        yield f"{LAYERS}: {folder} has no source; remove it"
    for file in files:
        if str(file.parent) not in layers.heights:
            yield f"{file}: its folder has no layer; add it to {LAYERS}"
            continue
        for number, header in includes(file):
            if why := layers.objection(str(file.parent), os.path.dirname(header)):
                yield f"{file}:{number}: includes {header}, but {why}; see {LAYERS}"


def main() -> None:
    os.chdir(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent)
    sys.exit("\n".join(faults(Layers(Path(LAYERS).read_text()))) or None)


if __name__ == "__main__":
    main()
