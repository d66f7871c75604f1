"""A job in a live box, against starting that box's namespaces and mounts with bubblewrap."""

import json
from typing import Iterator

from harness import User

from .measure import Row, medians, ratio

# What only box-helper knows, or takes by descriptor, with its number of values.
LEFT_OUT = {"--seccomp": 1, "--mount-symlink": 2, "--exact-sources": 0}
BY_DESCRIPTOR = ("--file", "--bind-data", "--ro-bind-data")


def bare_sandbox(user: User) -> list[str]:
    argv = json.loads(user.box("--dry-run", "--json").stdout)["argv"]
    words = argv[1:argv.index("--")]
    flags: list[str] = []
    while words:
        word = words.pop(0)
        if word in LEFT_OUT:
            del words[:LEFT_OUT[word]]
        elif word in BY_DESCRIPTOR:
            if flags[-2:-1] == ["--perms"]:
                del flags[-2:]
            flags += ["--ro-bind", "/etc/passwd"]
            del words[0]
        else:
            flags.append(word)
    return flags


def rows(user: User) -> Iterator[Row]:
    user.box("-d", "--agent", "shell")
    ours, peer = medians(user, [[user.prefix / "bin/box", "exec", "true"],
                                ["bwrap", *bare_sandbox(user), "true"]], 600)
    yield ratio("box exec true / bwrap", ours, peer, 0.5)
