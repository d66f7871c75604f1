"""box-helper's start-up time against bubblewrap's, on the same arguments."""

from typing import Iterator

from harness import User

from .measure import Row, medians, ratio
from .peers import TRUE, small_sandbox


def rows(user: User) -> Iterator[Row]:
    binds = []
    for n in range(500):
        binds += ["--ro-bind", str(user.write(f"many/{n}/file", "").parent), f"/many/{n}"]
    cases: list[tuple[str, list[str], int, float]] = [
        ("helper / bwrap", [], 600, 0.65),
        ("helper / bwrap, host's network", ["--share-net"], 600, 0.65),
        ("helper / bwrap, --as-pid-1", ["--as-pid-1"], 600, 0.65),
        ("helper / bwrap, 500 binds", binds, 20, 0.1),
    ]
    for what, flags, runs, target in cases:
        argv = [*small_sandbox(user), *flags, TRUE]
        ours, peer = medians(user, [[user.prefix / "libexec/box/box-helper", *argv],
                                    ["bwrap", *argv]], runs)
        yield ratio(what, ours, peer, target)
