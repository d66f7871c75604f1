"""Random trees of files, random changes to them, and all that can be seen of a tree."""

import hashlib
import os
import random
import stat
from pathlib import Path
from typing import Any

from .host import as_root

NAMES = [b"a", b"a.b", b"a-", b"a b", b"b", b"-rf", b"*", b"\\", b"new\nline", b"\x1b[2J",
         b"\xff\xfe", "na\u00efve".encode(), b".env", b".git", b"...", b"x" * 255, b"a.kept"]
FILE_MODES = [0o644, 0o644, 0o755, 0o600, 0o444, 0o000, 0o4755]
FOLDER_MODES = [0o755, 0o755, 0o700, 0o555, 0o000, 0o300, 0o1777]


def picture(top: Path) -> dict[bytes, Any]:
    """Each path's mode, mtime and contents, whatever the modes; without .box."""
    found: dict[bytes, Any] = {}

    def visit(folder: "int | None", name: bytes, path: bytes) -> None:
        info = os.stat(name, dir_fd=folder, follow_symlinks=False)
        contents = None
        if stat.S_ISLNK(info.st_mode):
            contents = os.readlink(name, dir_fd=folder)
        elif stat.S_ISREG(info.st_mode):
            with open(os.open(name, os.O_RDONLY, dir_fd=folder), "rb") as file:
                contents = hashlib.sha256(file.read()).hexdigest().encode()
        elif stat.S_ISDIR(info.st_mode):
            inner = os.open(name, os.O_RDONLY, dir_fd=folder)
            for child in map(os.fsencode, set(os.listdir(inner)) - {".box"}):
                visit(inner, child, os.path.join(path, child))
            os.close(inner)
        found[path] = stat.filemode(info.st_mode), info.st_mtime_ns, contents

    with as_root():
        visit(None, bytes(top), b"")
    return found


class RandomTree:
    """Changes what lies in a folder. Its links lead to `outside`, among other places."""

    def __init__(self, top: Path, outside: Path, seed: int) -> None:
        self.top, self.outside, self.random = bytes(top), bytes(outside), random.Random(seed)
        self.modes: dict[bytes, int] = {}

    def paths(self) -> list[bytes]:
        found = (os.path.join(folder, name) for folder, folders, files in os.walk(self.top)
                 for name in folders + files)
        return sorted(path for path in found if not path.startswith(self.top + b"/.box"))

    @staticmethod
    def is_folder(path: bytes) -> bool:
        return stat.S_ISDIR(os.lstat(path).st_mode)

    def make(self, path: bytes, depth: int = 0) -> None:
        kind = self.random.choice(["file"] * 3 + ["folder"] * (3 - depth) + ["link"])
        if kind == "link":
            os.symlink(self.random.choice([self.outside, self.outside + b"/file", b"..", b"a",
                                           b"\xffnowhere"]), path)
        elif kind == "file":
            size = self.random.choice([0, 1, 9, 9, 4096, 300_000])
            Path(os.fsdecode(path)).write_bytes(self.random.randbytes(size))
        else:
            os.mkdir(path)
            for name in self.random.sample(NAMES, self.random.randrange(5)):
                self.make(os.path.join(path, name), depth + 1)
        self.set_mode(path)
        self.set_time(path)

    def set_mode(self, path: bytes) -> None:
        self.modes[path] = self.random.choice(FOLDER_MODES if self.is_folder(path) else FILE_MODES)

    def set_time(self, path: bytes) -> None:
        os.utime(path, ns=(0, self.random.randrange(2 * 10**18)), follow_symlinks=False)

    def remove(self, path: bytes) -> None:
        if not self.is_folder(path):
            return os.unlink(path)
        for name in os.listdir(path):
            self.remove(os.path.join(path, name))
        os.rmdir(path)

    def replace(self, path: bytes) -> None:
        self.remove(path)
        self.make(path)

    def edit_unseen(self, path: bytes) -> None:
        """Keeps the size and the mtime."""
        info = os.lstat(path)
        if stat.S_ISREG(info.st_mode):
            Path(os.fsdecode(path)).write_bytes(self.random.randbytes(info.st_size))
            os.utime(path, ns=(0, info.st_mtime_ns))

    def free_path(self) -> bytes:
        folders = [self.top] + [path for path in self.paths() if self.is_folder(path)]
        while os.path.lexists(path := os.path.join(self.random.choice(folders),
                                                   self.random.choice(NAMES))):
            pass
        return path

    def move(self, path: bytes) -> None:
        if not (target := self.free_path()).startswith(path + b"/"):
            os.rename(path, target)

    def add_name(self, path: bytes) -> None:
        if not self.is_folder(path):
            os.link(path, self.free_path(), follow_symlinks=False)

    def unlock(self, path: bytes) -> None:
        if not os.path.islink(path):
            self.modes[path] = stat.S_IMODE(os.lstat(path).st_mode)
            os.chmod(path, 0o700)
        if self.is_folder(path):
            for name in os.listdir(path):
                self.unlock(os.path.join(path, name))

    def change(self, additions: int, changes: int) -> None:
        self.unlock(self.top)
        for _ in range(additions):
            self.make(self.free_path())
        for _ in range(changes):
            if paths := self.paths():
                self.random.choice([self.remove, self.replace, self.edit_unseen, self.move,
                                    self.add_name, self.set_mode,
                                    self.set_time])(self.random.choice(paths))
        for path in reversed([self.top] + self.paths()):
            if not os.path.islink(path):
                os.chmod(path, self.modes.get(path, 0o750))
