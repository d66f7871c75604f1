"""Snapshots against git on one tree, and how their time and memory grow."""

import os
import random
import shutil
import statistics
import time
from pathlib import Path
from typing import Any, Iterator

from harness import User
from harness.boxes import create

from .measure import Row, medians, ratio

FILES = 50000
MANY_FILES = 500000
LARGE_FILE = 5 << 30
TRIALS = 3
LINEAR = 1.5  # the most that the cost of each file may grow


def add_files(project: Path, first: int, last: int) -> None:
    """Text of up to 3 KB, no two alike, twenty to a folder."""
    chance = random.Random(first)
    text = " ".join(chance.choices(["if", "int", "return", "size", "(", ");\n"], k=100000))
    for n in range(first, last):
        folder = project / f"{n // 1000}/{n // 20 % 50}"
        if n % 20 == 0:
            folder.mkdir(parents=True)
        start = chance.randrange(len(text) - 3000)
        (folder / f"file{n}.c").write_text(f"{n} {text[start:start + chance.randrange(3000)]}")


def cost(user: User, *argv: Any) -> tuple[float, float]:
    """One run's time in ms and peak memory in MiB."""
    report = user.top / "memory"
    os.sync()
    began = time.perf_counter()
    user.host("time", "-f", "%M", "-o", report, *argv, timeout=3600)
    return (time.perf_counter() - began) * 1000, int(report.read_text()) / 1024


def warm_up(user: User) -> None:
    """Some machines drop idle pages from memory, and then the disk would be measured."""
    user.host("grep", "-rq", "no file has this", ".", status=1, timeout=3600)


def first_snapshot(user: User) -> tuple[float, float]:
    user.box("rm", "-f", ".")
    create(user)
    warm_up(user)
    return cost(user, "box", "snapshot", "create")


def unchanged(user: User, what: str, target: "float | None") -> Iterator[Row]:
    """box covers .git too. Loose objects there double its files, and git looks at none of them."""
    user.box("snapshot", "create", timeout=600)
    os.sync()
    snapshot, diff, status = medians(
        user, [["box", "snapshot", "create"], ["box", "diff"], ["git", "status"]], 20)
    yield ratio(f"unchanged snapshot / git status{what}", snapshot, status, target)
    yield ratio(f"box diff / git status{what}", diff, status, target)


def against_git(user: User) -> Iterator[Row]:
    """At first the repository lies outside the project, so that both read the same files."""
    repository = user.home / "repository"
    git = ["git", "--git-dir", repository, "--work-tree", user.project, "-c", "gc.auto=0"]
    ours, peer = [], []
    for _ in range(TRIALS):
        shutil.rmtree(repository, ignore_errors=True)
        user.host(*git, "init", "-q")
        warm_up(user)
        peer.append(cost(user, *git, "add", "-A")[0])
        ours.append(first_snapshot(user)[0])
    yield ratio(f"first snapshot / git add -A, {FILES:,} files", statistics.median(ours),
                statistics.median(peer), 1)
    user.host(*git, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "first")
    repository.rename(user.project / ".git")
    yield from unchanged(user, f", {FILES:,} loose objects", None)
    user.host("git", "repack", "-adq", "--window=0", timeout=600)
    yield from unchanged(user, "", 1.5)
    shutil.rmtree(user.project / ".git")


def costs(user: User) -> dict[str, tuple[float, float]]:
    return {"first snapshot": first_snapshot(user),
            "unchanged snapshot": min(cost(user, "box", "snapshot", "create") for _ in range(3)),
            "box diff": min(cost(user, "box", "diff") for _ in range(3))}


def growth(user: User) -> Iterator[Row]:
    few = costs(user)
    add_files(user.project, FILES, MANY_FILES)
    for what, many in costs(user).items():
        for name, unit, before, after in zip(("time", "memory"), ("ms", "MiB"), few[what], many):
            yield Row(f"{what}, {name} a file at {MANY_FILES:,}",
                      f"{after:.0f} {unit}, from {before:.0f} {unit} at {FILES:,}",
                      after / MANY_FILES / (before / FILES), LINEAR)


def large_file(user: User) -> Row:
    user.box("config", "set", "snapshot_mb", "0")
    block, peaks = os.urandom(1 << 20), []
    for size in LARGE_FILE // 100, LARGE_FILE:
        with (user.project / "large").open("wb") as file:
            for _ in range(size // len(block)):
                file.write(block)
        took, memory = cost(user, "box", "snapshot", "create")
        peaks.append(memory)
    (user.project / "large").unlink()
    return Row("memory for a 5 GiB file / for 51 MiB",
               f"{peaks[1]:.1f} MiB / {peaks[0]:.1f} MiB, in {took / 1000:.1f} s",
               peaks[1] / peaks[0], 1.2)


def small_start(user: User) -> Row:
    prompt = ["box", "-p", "true"]
    ours, without = medians(user, [prompt, [*prompt, "--no-snapshot"]], 40)
    return Row("what a snapshot adds to a start, 200 files", f"{ours:.1f} ms - {without:.1f} ms",
               ours - without, 20, unit="ms")


def rows(user: User) -> Iterator[Row]:
    create(user)
    add_files(user.project, 0, 200)
    yield small_start(user)
    yield large_file(user)
    add_files(user.project, 200, FILES)
    yield from against_git(user)
    yield from growth(user)
