"""`box run true` for a user with several toolchains and a well-filled ~/.local/bin."""

from pathlib import Path
from typing import Iterator

from harness import User

from .bench_run import compare
from .measure import Row

FOLDERS = [".local/bin", ".nvm/versions/node/v22/bin", ".pyenv/shims", ".pyenv/bin", ".cargo/bin",
           "sdk/go/bin", "go/bin", ".bun/bin", ".local/share/pnpm"]
OTHERS = [".rustup/toolchains/stable", ".local/share/uv/python/cpython-3", "sdk/go/pkg/tool",
          "sdk/go/src", ".nvm/alias", ".pyenv/libexec", ".pyenv/plugins",
          *(f".pyenv/versions/3.{n}" for n in range(9, 14)),
          *(f".nvm/versions/node/v{n}" for n in (18, 20))]


def rows(user: User) -> Iterator[Row]:
    for folder in FOLDERS + OTHERS:
        (user.home / folder).mkdir(parents=True, exist_ok=True)
    program = Path("/usr/bin/true").read_bytes()
    for name in ".cargo/bin/rustup", ".local/bin/uv", *(f".local/bin/c{n}" for n in range(5)):
        user.write(name, program, 0o755)
    for n in range(20):
        user.write(f".local/bin/script{n}", "#!/bin/sh\n", 0o755)
    for n in range(5):
        tool = user.write(f".local/share/pipx/venvs/t{n}/bin/t{n}", "#!/bin/sh\n", 0o755)
        (user.home / ".local/bin" / tool.name).symlink_to(tool)
    user.env["PATH"] = ":".join([*(str(user.home / each) for each in FOLDERS), user.env["PATH"]])
    yield compare(user, "ten toolchains")
