"""The command lines of the other sandboxes."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness import User, bind, unbind
from harness.host import BUILD

TRUE = "/usr/bin/true"
FIREJAIL = ["firejail", "--quiet", "--noprofile", "--net=none", "--ipc-namespace", "--seccomp",
            "--caps.drop=all", "--nonewprivs", "--private-dev", "--private-tmp"]


def bwrap_like(user: User, *command: str) -> list[str]:
    """The namespaces and mounts of `box COMMAND`. hyperfine passes no descriptors, so bubblewrap is
    spared the filter and the files that box writes, and binds a file where box binds data."""
    plan = json.loads(user.box("--dry-run", "--json", *command).stdout)["argv"]
    words = iter(plan[1:plan.index("--")])
    argv = ["bwrap"]
    for word in words:
        if word == "--seccomp":
            next(words)
        elif word in ("--file", "--ro-bind-data", "--mount-symlink"):
            if argv[-2] == "--perms":
                del argv[-2:]
            _, target = next(words), next(words)
            argv += [] if word == "--file" else ["--ro-bind", "/etc/passwd", target]
        elif "/git-sync/run-" in word:
            argv.append(str(user.project / ".git"))  # in place of the copy that box would make
        elif word != "--exact-sources":
            argv.append(word)
    return argv


def small_sandbox(user: User) -> list[str]:
    """For bubblewrap or box-helper: every namespace, and the fewest mounts that can do work."""
    flags = ["--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc",
             "--dev", "/dev", "--tmpfs", "/tmp", "--bind", str(user.project), "/work"]
    for top in "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64":
        if Path(top).is_symlink():
            flags += ["--symlink", os.readlink(top), top]
        elif Path(top).exists():
            flags += ["--ro-bind", top, top]
    return flags


@contextlib.contextmanager
def sandbox_runtime(user: User, hosts: Sequence[str] = ()) -> Iterator[list[Any]]:
    """The words that run a shell command in sandbox-runtime."""
    folder = user.top / "peer"
    folder.mkdir()
    bind(BUILD / "peer", folder, read_only=True)
    settings = user.write("peer.json", json.dumps({
        "network": {"allowedDomains": hosts, "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}))
    try:
        yield [folder / "node/bin/node", folder / "node_modules/.bin/srt", "--settings", settings,
               "-c"]
    finally:
        unbind(folder)
