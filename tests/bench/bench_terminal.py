"""An attached box against dtach and tmux, and what an idle box costs."""

import os
import select
import statistics
import time
from typing import Iterator

from harness import User
from harness.attach import Pty, cue, expect_screen, shell_agent, status_field

from .measure import Row, ratio

MB = 1000 * 1000
LINES = {
    "text": "%08d the quick brown fox jumps over the lazy dog, and then does it all again\n",
    "coloured": "\033[1;32m%08d\033[0m the \033[38;2;200;100;0mquick\033[39m brown fox "
                "jumps over the \033[4mlazy\033[24m dog\033[K\n",
}


def start(user: User, tool: str, script: str) -> Pty:
    script = "stty -echo; echo ready; " + script
    socket = str(user.top / f"{tool}{time.monotonic_ns()}")
    pty = Pty(user, *{
        "bare": ["bash", "-c", script],
        "box": ["box", *shell_agent(script)],
        "dtach": ["dtach", "-c", socket, "bash", "-c", script],
        "tmux": ["tmux", "-S", socket, "-f", "/dev/null", "new-session", "bash", "-c", script],
    }[tool])
    pty.expect(b"ready")
    return pty


def read_until(pty: Pty, marker: bytes) -> None:
    """Keeps nothing, so that the terminal is not what is measured."""
    tail = b""
    while marker not in tail:
        if not select.select([pty.master], [], [], 120)[0]:
            raise TimeoutError(f"no {marker!r}")
        tail = tail[-len(marker):] + os.read(pty.master, 65536)


def end(pty: Pty) -> None:
    pty.type(b"\r")
    pty.finish()


def rate(user: User, tool: str) -> float:
    pty = start(user, tool, "read; cat flood; echo; echo FINISHED; read")
    began = time.perf_counter()
    pty.type(b"\r")
    read_until(pty, b"FINISHED")
    seconds = time.perf_counter() - began
    end(pty)
    return (user.project / "flood").stat().st_size / MB / seconds


def write_flood(user: User, line: str) -> None:
    with open(user.project / "flood", "w") as file:
        file.writelines(line % number for number in range(100 * MB // len(line % 0)))


def throughput(user: User) -> Iterator[Row]:
    for kind, line in LINES.items():
        write_flood(user, line)
        rounds = [[rate(user, tool) for tool in ("box", "dtach", "tmux", "bare")] for _ in range(3)]
        ours, dtach, tmux, bare = (statistics.median(rates) for rates in zip(*rounds))
        for peer, theirs, target in ("dtach", dtach, 0.9), ("tmux", tmux, 4):
            yield Row(f"100 MB of {kind} output, rate against {peer}",
                      f"{ours:.0f} MB/s / {theirs:.0f} MB/s; a bare PTY: {bare:.0f} MB/s",
                      ours / theirs, target, at_least=True)


def echo(user: User) -> Row:
    ptys = [start(user, tool, "stty raw; dd bs=1 count=1000") for tool in ("box", "tmux")]
    times: list[list[float]] = [[], []]
    for _ in range(900):
        for pty, mine in zip(ptys, times):
            while pty.read(0.002):
                pass
            began = time.perf_counter()
            os.write(pty.master, b"~")
            read_until(pty, b"~")
            mine.append((time.perf_counter() - began) * 1000)
    for pty in ptys:
        pty.type(b"~" * 100)
        pty.finish()
    return ratio("keystroke echo, against tmux", statistics.median(times[0]),
                 statistics.median(times[1]), 1)


def own_processes(user: User) -> dict[int, str]:
    agents = "bash", "cat", "sleep"
    return {pid: name for pid, name in user.processes().items() if name not in agents}


def own_sizes(user: User) -> list[tuple[str, int]]:
    """Each process's name and PSS in kB."""
    return [(name, status_field(pid, "smaps_rollup", "Pss"))
            for pid, name in own_processes(user).items()]


def memory(user: User, what: str) -> Row:
    sizes = own_sizes(user)
    return Row(what, ", ".join(f"{name} {size} kB" for name, size in sizes),
               sum(size for _, size in sizes) * 1024 / MB, 5, unit="MB")


def switches(user: User) -> int:
    return sum(status_field(pid, "status", kind + "_ctxt_switches")
               for pid in own_processes(user) for kind in ("voluntary", "nonvoluntary"))


def idle(user: User) -> Iterator[Row]:
    user.box(*shell_agent("echo ready; until [ -e go ]; do sleep 0.2; done; for i in {1..10}; "
                          "do cat flood; done; echo FINISHED; exec cat", "-d"))
    expect_screen(user, "ready")
    yield memory(user, "idle box, PSS of its own processes")
    cue(user, "go")
    while "FINISHED" not in user.box("screen").stdout:
        time.sleep(2)
    time.sleep(1)
    yield memory(user, "the same after 1 GB of output")
    before = switches(user)
    time.sleep(5)
    yield Row("idle box, wake-ups in 5 s", "", switches(user) - before, 0, unit="")
    user.box("stop")


def rows(user: User) -> Iterator[Row]:
    yield from throughput(user)
    yield echo(user)
    yield from idle(user)
