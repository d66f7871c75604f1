"""`box run true` against bubblewrap with the same namespaces and mounts."""

from pathlib import Path
from typing import Iterator

from harness import User
from harness.repos import repository

from .measure import Row, medians, ratio
from .peers import TRUE, bwrap_like

FILES = 50000
TRIALS = 7
ON_PATH = [".local/bin", ".nvm/versions/node/v22/bin", ".pyenv/shims", ".pyenv/bin", ".cargo/bin",
           "sdk/go/bin", "go/bin", ".bun/bin", ".local/share/pnpm"]
OTHERS = [".rustup/toolchains/stable", ".local/share/uv/python/cpython-3", "sdk/go/pkg/tool",
          "sdk/go/src", ".nvm/alias", ".pyenv/libexec", ".pyenv/plugins",
          *(f".pyenv/versions/3.{n}" for n in range(9, 14)),
          *(f".nvm/versions/node/v{n}" for n in (18, 20))]
POLICY = ["--deny-read", ".env", "--deny-write", "file", "--timeout", "60", "--memory-mb", "512",
          "--pids", "100"]


def compare(user: User, what: str, target: float, *flags: str) -> Row:
    """The middle one of several short trials, as other load comes in bursts."""
    command = ["run", *flags, "true"]
    commands = [["box", *command], [*bwrap_like(user, *command), TRUE]]
    trials = sorted((medians(user, commands, 80) for _ in range(TRIALS)),
                    key=lambda times: times[0] / times[1])
    ours, peer = trials[TRIALS // 2]
    return ratio(f"box run true / bwrap, {what}", ours, peer, target)


def add_toolchains(user: User) -> None:
    """Ten of them, and a well-filled ~/.local/bin."""
    for folder in ON_PATH + OTHERS:
        (user.home / folder).mkdir(parents=True, exist_ok=True)
    program = Path(TRUE).read_bytes()
    for name in ".cargo/bin/rustup", ".local/bin/uv", *(f".local/bin/c{n}" for n in range(5)):
        user.write(name, program, 0o755)
    for n in range(20):
        user.write(f".local/bin/script{n}", "#!/bin/sh\n", 0o755)
    for n in range(5):
        tool = user.write(f".local/share/pipx/venvs/t{n}/bin/t{n}", "#!/bin/sh\n", 0o755)
        (user.home / ".local/bin" / tool.name).symlink_to(tool)
    user.env["PATH"] = ":".join([*(str(user.home / each) for each in ON_PATH), user.env["PATH"]])


def rows(user: User) -> Iterator[Row]:
    yield compare(user, "empty project", 1)
    for n in range(FILES):
        user.write(f"project/{n // 100}/{n}", "")
    yield compare(user, f"{FILES:,} files", 1.2)
    repository(user)
    yield compare(user, "the same in git", 1.2)
    add_toolchains(user)
    user.write("project/.env", "KEY=made-up\n")
    yield compare(user, "and toolchains, masks, limits", 1.2, *POLICY)
