"""What the helper's tests share: starting it, or bwrap, as each kind of caller."""

import contextlib
import os
import shutil
import struct
from pathlib import Path

from .host import GID, as_root

CALLERS = ["user", "root", "setuid"]
SYSTEM = ["--ro-bind", "/usr", "/usr"]
for top in map(Path, ["/bin", "/sbin", "/lib", "/lib64"]):
    if top.is_symlink():
        SYSTEM += ["--symlink", os.readlink(top), str(top)]
    elif top.exists():
        SYSTEM += ["--ro-bind", str(top), str(top)]
BASE = [*SYSTEM, "--unshare-pid", "--proc", "/proc", "--dev", "/dev"]


def deny_filter():
    """A compiled seccomp program that answers uname with EPERM."""
    number = {"x86_64": 63, "aarch64": 160}[os.uname().machine]
    program = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
    return b"".join(struct.pack("HBBI", *line) for line in program)


class Data:
    """An argument that becomes the number of a descriptor with these bytes to read."""

    def __init__(self, data):
        self.data = data.encode() if isinstance(data, str) else data

    def open(self, folder):
        fd = os.memfd_create("data")
        os.write(fd, self.data)
        os.lseek(fd, 0, os.SEEK_SET)
        return fd


class Opened:
    """An argument that becomes the number of an O_PATH descriptor for a path in the project."""

    def __init__(self, path):
        self.path = path

    def open(self, folder):
        return os.open(folder / self.path, os.O_PATH)


def packed(*words):
    return ["--args", Data(b"".join(os.fsencode(word) + b"\0" for word in words))]


class Helper:
    def __init__(self, user, caller="user", program=None):
        self.user, self.caller = user, caller
        self.program = program or user.prefix / "libexec/box/box-helper"
        self.identity = as_root if caller == "root" else contextlib.nullcontext
        if caller == "setuid":
            # Only the test's own group can run the copy, and it goes with the user's folder.
            with as_root():
                self.program = Path(shutil.copy(self.program, user.top / "setuid-helper"))
                os.chown(self.program, 0, GID)
                self.program.chmod(0o4750)

    def _start(self, how, argv, via=(), pass_fds=(), **options):
        fds = {word: word.open(self.user.project) for word in argv if hasattr(word, "open")
               and not isinstance(word, Path)}
        try:
            with self.identity():
                return how(*via, self.program, *(str(fds.get(word, word)) for word in argv),
                           pass_fds=[*fds.values(), *pass_fds], **options)
        finally:
            for fd in fds.values():
                os.close(fd)

    def run(self, *argv, **options):
        return self._start(self.user.host, argv, **options)

    def spawn(self, *argv, **options):
        return self._start(self.user.spawn, argv, **options)

    def sh(self, script, *flags, **options):
        return self.run(*BASE, *flags, "sh", "-c", script, **options)

    def refuses(self, *flags, saying="", **options):
        done = self.sh("echo ran", *flags, status=1, **options)
        assert done.stdout == ""
        assert done.stderr.startswith("box-helper: ") and done.stderr.count("\n") == 1, done.stderr
        assert saying in done.stderr
