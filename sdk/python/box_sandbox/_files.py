"""A lasting box's files, through `box fs`."""

from __future__ import annotations

import json
from typing import Any, Mapping

from ._call import Call, Target, flags, to_bytes
from ._options import StrPath
from ._results import Change, FileEvent, FileInfo, name_in
from ._steps import Steps, awaitable, blocking
from ._stream import AsyncStream, Stream, lines


def _info(entry: Mapping[str, Any]) -> FileInfo:
    return FileInfo(name_in(entry, "name"), name_in(entry, "path"), entry["type"], entry["size"],
                    int(entry["mode"], 8), entry["mtime"], name_in(entry, "target"))


def _event(line: str) -> FileEvent:
    event = json.loads(line)
    return FileEvent(event.get("event"), name_in(event, "path"), event.get("type"),
                     name_in(event, "from"))


def _octal(mode: int | None) -> str | None:
    return None if mode is None else f"{mode:o}"


class _Files:
    def __init__(self, target: Target) -> None:
        self._target = target

    def _call(self, verb: str, *paths: StrPath, stdin: bytes | None = None,
              timeout: float | None = None, **options: Any) -> Call:
        return self._target.call("fs", verb, *flags(**options), operands=paths, stdin=stdin,
                                 timeout=timeout)

    def _read_bytes(self, path: StrPath, *, offset: int | None = None,
                    length: int | None = None) -> Steps[bytes]:
        """The file, or `length` bytes of it from `offset`."""
        done = yield from self._call("read", path, offset=offset, length=length).output()
        return done.stdout_bytes

    def _read_text(self, path: StrPath, encoding: str = "utf-8",
                   errors: str = "strict") -> Steps[str]:
        """The file, decoded."""
        return (yield from self._read_bytes(path)).decode(encoding, errors)

    def _write(self, path: StrPath, data: str | bytes, *,
               mode: int | None = None) -> Steps[FileInfo]:
        """Writes the file whole or not at all, and makes the folders above it."""
        content = to_bytes(data)
        return _info((yield from self._call("write", path, stdin=content, length=len(content),
                                            mode=_octal(mode), json=True).json()))

    def _list(self, path: StrPath = ".", *, recursive: bool = False) -> Steps[list[FileInfo]]:
        """The folder's entries, sorted by name."""
        entries = yield from self._call("ls", path, recursive=recursive, json=True).json()
        return [_info(entry) for entry in entries]

    def _stat(self, path: StrPath) -> Steps[FileInfo]:
        """Describes a link itself, not its target."""
        return _info((yield from self._call("stat", path, json=True).json()))

    def _exists(self, path: StrPath) -> Steps[bool]:
        """Whether the box sees something of that name."""
        try:
            yield from self._stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def _mkdir(self, path: StrPath, *, mode: int | None = None) -> Steps[None]:
        """Makes the folder and those above it, unless they exist."""
        yield from self._call("mkdir", path, mode=_octal(mode)).output()

    def _move(self, source: StrPath, target: StrPath, *, overwrite: bool = False) -> Steps[None]:
        """Gives `source` the name `target`."""
        yield from self._call("mv", source, target, force=overwrite).output()

    def _remove(self, path: StrPath, *, recursive: bool = False,
                missing_ok: bool = False) -> Steps[None]:
        """Removes a file, a link or an empty folder; with `recursive`, a tree."""
        yield from self._call("rm", path, recursive=recursive, force=missing_ok).output()

    def _patch(self, diff: str | bytes, *, dry_run: bool = False) -> Steps[list[Change]]:
        """Applies a unified diff, whole or not at all."""
        content = to_bytes(diff)
        changes = yield from self._call("patch", stdin=content, length=len(content),
                                        dry_run=dry_run, json=True).json()
        return [Change._from_json(change) for change in changes]


class Files(_Files):
    """Paths are those inside the box. A file's error is an OSError, as from `open`."""

    read_bytes = blocking(_Files._read_bytes)
    read_text = blocking(_Files._read_text)
    write = blocking(_Files._write)
    list = blocking(_Files._list)
    stat = blocking(_Files._stat)
    exists = blocking(_Files._exists)
    mkdir = blocking(_Files._mkdir)
    move = blocking(_Files._move)
    remove = blocking(_Files._remove)
    patch = blocking(_Files._patch)

    def watch(self, path: StrPath = ".", timeout: float | None = None) -> Stream[FileEvent]:
        """Changes below `path`, from the moment that its `with` block is entered."""
        return Stream(self._call("watch", path, timeout=timeout), lines(_event), has_greeting=True)


class AsyncFiles(_Files):
    """Files, for asyncio."""

    read_bytes = awaitable(_Files._read_bytes)
    read_text = awaitable(_Files._read_text)
    write = awaitable(_Files._write)
    list = awaitable(_Files._list)
    stat = awaitable(_Files._stat)
    exists = awaitable(_Files._exists)
    mkdir = awaitable(_Files._mkdir)
    move = awaitable(_Files._move)
    remove = awaitable(_Files._remove)
    patch = awaitable(_Files._patch)

    def watch(self, path: StrPath = ".", timeout: float | None = None) -> AsyncStream[FileEvent]:
        return AsyncStream(self._call("watch", path, timeout=timeout), lines(_event),
                           has_greeting=True)
