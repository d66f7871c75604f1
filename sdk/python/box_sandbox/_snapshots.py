"""A lasting box's snapshots, and the way back to them."""

from __future__ import annotations

import os
from typing import Any, Mapping, Union

from ._call import Call, Target
from ._errors import SandboxError
from ._options import StrPath
from ._results import Change, Snapshot
from ._steps import Steps, awaitable, blocking

Which = Union[Snapshot, int, str]


def _word(which: Which) -> str:
    return str(which.id if isinstance(which, Snapshot) else which)


def _snapshot(record: Mapping[str, Any]) -> Snapshot:
    if "problem" in record:
        return Snapshot(record["id"], None, "damaged", 0, 0, 0)
    return Snapshot(record["id"], record["name"], record["kind"], record["time"], record["files"],
                    record["bytes"])


def changes_of(call: Call) -> Steps[list[Change]]:
    report = yield from call.json()
    if report.get("failures"):
        raise SandboxError("; ".join(report["failures"]))
    return [Change._from_json(change) for change in report["changes"]]


class _Snapshots:
    def __init__(self, target: Target) -> None:
        self._target = target

    def _call(self, *words: str, operands: list[StrPath]) -> Call:
        return self._target.call("snapshot", *words, operands=operands)

    def _compare(self, form: str, old: Which | None, new: Which | None) -> Call:
        if old is None and new is not None:
            raise ValueError("`new` needs `old`, the snapshot to compare it with")
        return self._call("diff", form,
                          operands=[_word(each) for each in (old, new) if each is not None])

    def _create(self, name: str | None = None) -> Steps[Snapshot]:
        """Saves the project. This is now the point that `diff` and `undo` use."""
        call = self._call("create", "--json", operands=[] if name is None else [name])
        return _snapshot((yield from call.json()))

    def _list(self) -> Steps[list[Snapshot]]:
        """The oldest comes first."""
        records = yield from self._call("list", "--json", operands=[]).json()
        return [_snapshot(each) for each in records]

    def _diff(self, old: Which | None = None, new: Which | None = None) -> Steps[list[Change]]:
        """The changes from `old` or the last snapshot, to `new` or the project as it is."""
        return changes_of(self._compare("--json", old, new))

    def _patch(self, old: Which | None = None, new: Which | None = None) -> Steps[bytes]:
        """The same as a patch that `git apply` takes."""
        return (yield from self._compare("--patch", old, new).output()).stdout_bytes

    def _restore(self, snapshot: Which, *paths: StrPath) -> Steps[list[Change]]:
        """Stops the box, and takes the project or only `paths` back to the snapshot."""
        return changes_of(self._call("restore", "--force", "--json",
                                     operands=[_word(snapshot), *paths]))

    def _remove(self, snapshot: Which) -> Steps[None]:
        """Deletes a snapshot."""
        yield from self._call("rm", "--force", operands=[_word(snapshot)]).output()

    def _export(self, snapshot: Which, file: StrPath) -> Steps[None]:
        """Writes the snapshot to a new tar file on the host."""
        yield from self._call("export", operands=[_word(snapshot), os.path.abspath(file)]).output()

    def _load(self, file: StrPath) -> Steps[Snapshot]:
        """Adds an exported file to this box's snapshots."""
        call = self._call("import", "--json", operands=[os.path.abspath(file)])
        return _snapshot((yield from call.json()))


class Snapshots(_Snapshots):
    """A snapshot is given as a Snapshot, a number or a name."""

    create = blocking(_Snapshots._create)
    list = blocking(_Snapshots._list)
    diff = blocking(_Snapshots._diff)
    patch = blocking(_Snapshots._patch)
    restore = blocking(_Snapshots._restore)
    remove = blocking(_Snapshots._remove)
    export = blocking(_Snapshots._export)
    load = blocking(_Snapshots._load)


class AsyncSnapshots(_Snapshots):
    """Snapshots, for asyncio."""

    create = awaitable(_Snapshots._create)
    list = awaitable(_Snapshots._list)
    diff = awaitable(_Snapshots._diff)
    patch = awaitable(_Snapshots._patch)
    restore = awaitable(_Snapshots._restore)
    remove = awaitable(_Snapshots._remove)
    export = awaitable(_Snapshots._export)
    load = awaitable(_Snapshots._load)
