"""Opening the menu, and reading and working its screen."""

import re
from pathlib import Path
from typing import Any

from .boxes import create
from .terminal import Terminal
from .user import User, wait_for


def make(user: User, name: str, *options: str, script: "str | None" = None) -> Path:
    """Creates ~/NAME's box, and starts it if there is a script for its agent."""
    path = create(user, name, *options)
    if script:
        user.box("-d", path, "--", "-c", script)
    return path


def menu(user: User, line: str = "box menu", **options: Any) -> Terminal:
    terminal = Terminal(user, **options)
    terminal.run(line)
    terminal.expect("? help")
    return terminal


def row(*cells: str, selected: bool = False) -> "re.Pattern[str]":
    start = "^[▌>] " if selected else "^[▌> ] "
    return re.compile(start + ".*".join(map(re.escape, cells)), re.M)


def gone(terminal: Terminal, pattern: "str | re.Pattern[str]") -> None:
    wait_for(lambda: not re.search(pattern, terminal.screen()), terminal.screen)


def pick(terminal: Terminal, label: str, downs: int) -> None:
    terminal.keys(*["Down"] * downs)
    terminal.expect(re.compile(rf"[▌>] {label}.*Enter pick", re.S))
    terminal.keys("Enter")
