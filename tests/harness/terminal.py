"""A real terminal: a private tmux server with the user's shell in it."""

import itertools
import re
from pathlib import Path

from .user import User, wait_for

CONFIG = """\
set -g status off
set -g history-limit 50000
set -g default-terminal tmux-256color
set -s escape-time 0
"""
PROMPT = "host$"
numbers = itertools.count()


class Terminal:
    """Starts `argv`, or else a shell with the prompt PROMPT. It ends with the User."""

    def __init__(self, user: User, *argv: str, columns: int = 100, rows: int = 30,
                 cwd: "Path | None" = None) -> None:
        self.user = user
        self.socket = user.top / f"tmux{next(numbers)}"
        (user.top / "tmux.conf").write_text(CONFIG)
        shell = ("env", f"PS1={PROMPT} ", "HISTFILE=", "bash", "--norc", "--noprofile")
        self.tmux("-f", str(user.top / "tmux.conf"), "new-session", "-d", "-x", str(columns),
                  "-y", str(rows), "-c", str(cwd or user.project), *(argv or shell))
        if not argv:
            self.expect(PROMPT)

    def tmux(self, *argv: str) -> str:
        return str(self.user.host("tmux", "-u", "-S", self.socket, *argv).stdout)

    def keys(self, *names: str) -> None:
        """Presses keys by their tmux names: Enter, C-c, Escape."""
        self.tmux("send-keys", *names)

    def type(self, text: "str | bytes") -> None:
        data = text.encode() if isinstance(text, str) else text
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in data))

    def run(self, line: str) -> None:
        self.type(line + "\r")

    def screen(self, *flags: str) -> str:
        """What capture-pane shows: -e adds colour, -S - the scrollback, -J joins wrapped lines."""
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, text: "str | re.Pattern[str]", seconds: float = 30) -> str:
        """Waits until the screen shows the text or pattern, and returns that screen."""
        pattern = re.compile(re.escape(text)) if isinstance(text, str) else text

        def shown() -> str:
            screen = self.screen("-J")
            return screen if pattern.search(screen) else ""

        return wait_for(shown, lambda: f"{text!r} in:\n{self.screen()}", seconds)

    def expect_prompt(self) -> str:
        """Waits until the last line is the empty prompt of the user's own shell."""
        return self.expect(re.compile(re.escape(PROMPT) + r"\s*\Z"))

    def show(self, tmux_format: str) -> str:
        return self.tmux("display-message", "-p", tmux_format).strip()

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def close(self) -> None:
        """Like closing the window: what runs in it gets a hang-up."""
        self.tmux("kill-server")
