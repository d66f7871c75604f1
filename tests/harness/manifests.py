"""What the tests of `box create --manifest` share."""

import json
import os
from pathlib import Path
from typing import Any

from .user import User


def made(user: User) -> Path:
    return user.home / "ws"


def write_manifest(user: User, entries: Any, folder: str = "spec", **keys: Any) -> Path:
    """`entries` may be the file's whole text. `user_name` stands for the key `user`."""
    keys = {key.replace("user_name", "user"): value for key, value in keys.items()}
    text = entries if isinstance(entries, str) else json.dumps({"entries": entries, **keys})
    return user.write(f"{folder}/manifest.json", text)


def build(user: User, entries: Any, *flags: Any, name: str = "ws", status: int = 0,
          **keys: Any) -> Any:
    return user.box("create", "--manifest", write_manifest(user, entries, **keys), *flags,
                    user.home / name, status=status)


def leftovers(user: User) -> list[Any]:
    return [*user.home.glob("ws"), *user.home.glob(".box-draft*"), *user.boxes()]


def refused(user: User, entries: Any, *flags: Any, **keys: Any) -> str:
    """What box says as it fails, having left nothing."""
    said = build(user, entries, *flags, status=1, **keys).stderr
    assert not leftovers(user)
    return str(said)


def tree(top: Path) -> dict[str, Any]:
    """A file's bytes, a link's text, or None for a folder; without the top's .box and any .git."""
    found: dict[str, Any] = {}
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders
                      if name != ".git" and Path(folder, name) != top / ".box"]
        for path in (Path(folder, name) for name in folders + files):
            found[str(path.relative_to(top))] = (
                os.readlink(path) if path.is_symlink() else
                None if path.is_dir() else path.read_bytes())
    return found


def mode(path: Path) -> int:
    return path.lstat().st_mode & 0o7777
