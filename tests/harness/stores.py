"""Looking at snapshot stores, and at the trees that go in and out of them."""

import contextlib
import io
import json
import os
import stat
import subprocess
import tarfile
from pathlib import Path
from typing import Any, Iterator

from .host import GID, UID, as_root, unbind
from .user import User


def take(user: User, *words: Any, **options: Any) -> int:
    return int(user.box("snapshot", "create", *words, **options).stdout)


def listed(user: User, **options: Any) -> Any:
    return json.loads(user.box("snapshot", "list", "--json", **options).stdout)


def ids(user: User, **options: Any) -> list[int]:
    return [each["id"] for each in listed(user, **options)]


def store_of(user: User) -> Path:
    lock, = user.box_home.glob("**/writer")
    return lock.parent


def stored_bytes(user: User) -> bytes:
    return b"".join(path.read_bytes() for path in store_of(user).glob("*/*"))


def exported(user: User, snapshot: "int | str", **options: Any) -> dict[str, bytes]:
    """A snapshot's regular files. Exporting checks each against its hash."""
    data = user.box("snapshot", "export", str(snapshot), "-", text=False, **options).stdout
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {member.name: data[member.offset_data:][:member.size]
                for member in tar if member.isfile()}


def describe(top: Path) -> dict[str, Any]:
    """Every name in a tree, with its mode, its mtime, and its contents or target."""
    found = {}
    for path in top.rglob("*"):
        info = path.lstat()
        contents = (os.readlink(path) if path.is_symlink()
                    else path.read_bytes() if stat.S_ISREG(info.st_mode) else None)
        found[str(path.relative_to(top))] = info.st_mode, info.st_mtime_ns, contents
    return found


@contextlib.contextmanager
def mounted(folder: Path, *arguments: Any) -> Iterator[None]:
    """A file system of the user's own, which only this test run sees."""
    folder.mkdir(parents=True, exist_ok=True)
    with as_root():
        subprocess.run(["mount", *arguments, folder], check=True)
        os.chown(folder, UID, GID)
    try:
        yield
    finally:
        unbind(folder)
