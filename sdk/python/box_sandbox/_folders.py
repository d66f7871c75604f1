"""The folders that a sandbox is to write to, which box wants to exist."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ._errors import SandboxError
from ._options import Policy


def _make(path: Path) -> None:
    """Follows no link of this user's, which a box could have left. box judges such a path."""
    folder = os.open("/", os.O_PATH)
    try:
        for name in path.parts[1:]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)
            is_ours = os.lstat(name, dir_fd=folder).st_uid == os.geteuid()
            inner = os.open(name, os.O_PATH | os.O_DIRECTORY | (os.O_NOFOLLOW if is_ours else 0),
                            dir_fd=folder)
            os.close(folder)
            folder = inner
    finally:
        os.close(folder)


def make_writable(policy: Policy, project: str, inside: bool = True) -> None:
    """Makes each missing path of `allow_write`, as a folder; those in the project if `inside`."""
    given = policy.get("allow_write")
    for each in given if isinstance(given, list) else [given]:
        if not isinstance(each, str):
            continue  # box says what is wrong with it
        is_in_home = each.partition("/")[0] == "~"
        path = os.path.normpath(os.path.join(project,
                                             os.path.expanduser(each) if is_in_home else each))
        try:
            if not os.path.lexists(path) and (inside or not Path(path).is_relative_to(project)):
                _make(Path(path))
        except (OSError, ValueError) as error:
            why = ("a file or a link is on the way" if isinstance(error, NotADirectoryError)
                   else error.strerror if isinstance(error, OSError) else str(error))
            raise SandboxError(f"allow_write: cannot make the folder {path}: {why}; create it, or "
                               "correct the path") from None
