"""The filtered network on loopback, against a direct connection and against sandbox-runtime."""

import contextlib
import shlex
import statistics
import subprocess
from pathlib import Path
from typing import Any, Iterator

from harness import User, as_root, scratch
from harness.boxes import named
from harness.network import ADDRESS, NAMES, Internet

from .measure import Row, medians, ratio
from .peers import TRUE, bwrap_like, sandbox_runtime

HOST = NAMES[0]
BULK = 1 << 30
ROUNDS = 7
TUNNELS = 300
CONNECTIONS = 1000
ENDS = ["python3", "ends.py"]
BOX = ["box", "run", "--allow-net", f"{HOST},{ADDRESS}", "--"]


def figures(user: User, peer: list[Any], argv: list[str]) -> list[float]:
    """The median of what the command prints: directly, in a box, and in the peer, by turns."""
    commands = [argv, [*BOX, *argv], [*peer, shlex.join(argv)]]
    # The peer now and then cuts the last bytes of a download off; its rate counts all the same.
    rounds = [[float(user.host(*command, timeout=300, status=status).stdout)
               for command, status in zip(commands, (0, 0, None))] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds)]


def download(user: User, peer: list[Any], port: int) -> Iterator[Row]:
    direct, ours, theirs = (speed / 1e6 for speed in figures(user, peer, [
        "curl", "-fsS", "--proxytunnel", "-o", "/dev/null", "-w", "%{speed_download}",
        f"http://{HOST}:{port}/"]))
    yield Row("download, box / direct", f"{ours:.0f} MB/s / {direct:.0f} MB/s", ours / direct, 0.6,
              at_least=True)
    yield Row("download, box / sandbox-runtime", f"{ours:.0f} MB/s / {theirs:.0f} MB/s",
              ours / theirs, 1, at_least=True)


def tunnels(user: User, peer: list[Any], port: int) -> Row:
    direct, ours, theirs = figures(user, peer,
                                   [*ENDS, "time_tunnels", HOST, str(port), str(TUNNELS)])
    return Row("time added to a new tunnel",
               f"{ours:.2f} ms; direct {direct:.2f} ms; sandbox-runtime {theirs:.2f} ms",
               ours - direct, 1, unit="ms")


def proxy_megabytes(user: User, port: int, count: int) -> float:
    job = user.spawn(*BOX, *ENDS, "hold", HOST, str(port), str(count), stdin=subprocess.PIPE)
    assert job.stdout and job.stdout.readline() == f"{count}\n", job.communicate()
    proxy, = named(user, "box-proxy")
    with as_root():
        status = Path(f"/proc/{proxy}/status").read_text()
    job.communicate()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def memory(user: User, port: int) -> Row:
    one, many = (proxy_megabytes(user, port, count) for count in (1, CONNECTIONS))
    return Row(f"the proxy's peak with {CONNECTIONS:,} connections", f"{one:.1f} MB with one",
               many, 100, unit="MB")


def starts(user: User, peer: list[Any]) -> Iterator[Row]:
    ours, bare = medians(user, [[*BOX, "true"], [*bwrap_like(user, "run", "true"), TRUE]], 200)
    yield ratio("filtered box run true / bwrap", ours, bare, 2)
    ours, theirs = medians(user, [[*BOX[:-1], "--secret", f"KEY@{HOST}", "true"], [*peer, "true"]],
                           20, env={"KEY": "made-up-key"})
    yield ratio("the same with a secret / sandbox-runtime", ours, theirs, 1)


def rows(user: User) -> Iterator[Row]:
    ends = user.write("project/ends.py", (scratch() / "tests/bench/network_ends.py").read_text())
    with contextlib.closing(Internet(user)) as internet, \
            sandbox_runtime(user, [HOST, ADDRESS]) as peer:
        bulk = internet.serve(lambda port: ["python3", ends, "serve_bulk", ADDRESS, port, BULK])
        echo = internet.serve(lambda port: ["python3", ends, "serve_echo", ADDRESS, port])
        yield from download(user, peer, bulk)
        yield tunnels(user, peer, echo)
        yield memory(user, echo)
        yield from starts(user, peer)
