"""Checks two rules about who calls whom, from the symbols of a build's object files.

The files of one folder do not call each other in circles, and an operation does not print or exit.

usage: check_calls.py BUILD [TOP]
"""

import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Iterator

SOURCE = ("base", "helper", "manager", "registry", "tui")
OPERATIONS = Path("manager/ops")

# As libc names them, with and without _FORTIFY_SOURCE.
PRINTING_OR_EXITING = {"stdin", "stdout", "stderr", "printf", "__printf_chk", "vprintf",
                       "__vprintf_chk", "dprintf", "__dprintf_chk", "puts", "putchar", "perror",
                       "exit"}


@dataclass
class Symbols:
    defined: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


def read_symbols(build: Path) -> dict[Path, Symbols]:
    """The external symbols of each C file."""
    sources = sorted(file for top in SOURCE for file in Path(top).rglob("*.c"))
    objects = {str(build / "obj" / source.with_suffix(".o")): source for source in sources}
    listing = subprocess.run(["nm", "--extern-only", "--portability", "--print-file-name",
                              *objects], stdout=subprocess.PIPE, text=True, check=True).stdout

    symbols: dict[Path, Symbols] = defaultdict(Symbols)
    for line in listing.splitlines():
        file, _, rest = line.rpartition(": ")
        name, kind = rest.split()[:2]
        entry = symbols[objects[file]]
        (entry.used if kind == "U" else entry.defined).add(name)
    return symbols


def find_circle(files: dict[Path, Symbols]) -> list[Path] | None:
    """Files of which each uses the next, and the last is the first again."""
    uses = {user: [other for other in files if files[user].used & files[other].defined]
            for user in files}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


def faults(symbols: dict[Path, Symbols]) -> Iterator[str]:
    for folder in sorted({file.parent for file in symbols}):
        files = {file: entry for file, entry in symbols.items() if file.parent == folder}
        if circle := find_circle(files):
            steps = []
            for user, used in zip(circle, circle[1:]):
                symbol = min(files[user].used & files[used].defined)
                steps.append(f"{user.name} uses {symbol} of {used.name}")
            yield f"{folder}: files call each other in a circle: {'; '.join(steps)}"

    for file, entry in symbols.items():
        if file.is_relative_to(OPERATIONS):
            for name in sorted(entry.used & PRINTING_OR_EXITING):
                yield f"{file}: an operation must not use {name}; see {OPERATIONS}/context.h"


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    os.chdir(sys.argv[2] if sys.argv[2:] else Path(__file__).parent.parent)
    sys.exit("\n".join(faults(read_symbols(build))) or None)


if __name__ == "__main__":
    main()
