"""Spoiling one system call of one process: see saboteur.c."""

import collections
from pathlib import Path
from typing import Any, NamedTuple

from .host import BUILD, UID
from .user import User


class Call(NamedTuple):
    role: str
    name: str
    nth: int


LIST = "list", Call("-", "-", 0)


def log_of(user: User) -> Path:
    return user.top / "sabotage"


def saboteur(user: User, action: "str | int", call: Call, uid: int = UID) -> list[Any]:
    """The words to put before a command, which root must start."""
    return [BUILD / "saboteur", log_of(user), str(uid), str(action), *map(str, call)]


def logged(user: User) -> list[Call]:
    """The calls that the last saboteur has listed, or the one that it has spoilt."""
    counts: collections.Counter[str] = collections.Counter()
    calls = []
    for line in log_of(user).read_text().splitlines():
        counts[line] += 1
        role, name = line.rsplit(" ", 1)
        calls.append(Call(role, name, counts[line]))
    return calls
