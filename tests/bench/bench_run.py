"""`box run true` against bubblewrap with the same namespaces and mounts."""

import json
from typing import Iterator

from harness import User
from harness.repos import repository

from .measure import Row, medians, ratio

TARGET = 1.2
FILES = 50000
TRIALS = 7


def bwrap_argv(user: User) -> list[str]:
    """box's own plan. hyperfine passes no descriptors, so bubblewrap is spared the filter, and
    binds the host's files where box makes its own."""
    plan = json.loads(user.box("run", "--dry-run", "--json", "true").stdout)["argv"]
    words = iter(plan[1:plan.index("--")])
    argv = ["bwrap"]
    for word in words:
        if word == "--seccomp":
            next(words)
        elif word == "--ro-bind-data":
            if argv[-2] == "--perms":
                del argv[-2:]
            _, target = next(words), next(words)
            argv += ["--ro-bind", target, target]
        elif word == "--file":
            del argv[-2:]
            next(words), next(words)
        elif word == "--mount-symlink":
            _, target = next(words), next(words)
            argv += ["--ro-bind", "/dev/null", target]
        elif word != "--exact-sources":
            argv.append(word)
    return [*argv, "/usr/bin/true"]


def compare(user: User, what: str) -> Row:
    """The middle one of several short trials, as other load comes in bursts."""
    commands = [["box", "run", "true"], bwrap_argv(user)]
    trials = sorted((medians(user, commands, 80) for _ in range(TRIALS)),
                    key=lambda times: times[0] / times[1])
    ours, peer = trials[TRIALS // 2]
    return ratio(f"box run true / bwrap, {what}", ours, peer, TARGET)


def rows(user: User) -> Iterator[Row]:
    yield compare(user, "empty project")
    for n in range(FILES):
        user.write(f"project/{n // 100}/{n}", "")
    yield compare(user, f"{FILES:,} files")
    repository(user)
    yield compare(user, f"{FILES:,} files in git")
