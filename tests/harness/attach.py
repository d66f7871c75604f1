"""What the attach tests share: a terminal that is only a PTY, and agents that take notes."""

import fcntl
import itertools
import os
import re
import select
import signal
import struct
import termios
import time
from pathlib import Path
from typing import Callable, Iterator

from .boxes import start
from .host import as_root
from .terminal import Terminal
from .user import User, wait_for

DETACH = b"\x1c"

# The start of a Python agent. It puts its terminal in raw mode, and `cue` waits for a file.
PRELUDE = """\
import os, signal, sys, time, tty
tty.setraw(0)
def say(data):
    sys.stdout.buffer.write(data if isinstance(data, bytes) else data.encode())
    sys.stdout.buffer.flush()
def hear(end):
    data = b""
    while not data.endswith(end):
        data += os.read(0, 65536)
    return data
def note(name, data=b""):
    open(name + ".new", "wb").write(data)
    os.rename(name + ".new", name)
def cue(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""


def shell_agent(script: str, *flags: str) -> list[str]:
    """The arguments of `box` that start a shell script as the agent."""
    return ["--agent", "shell", *flags, ".", "--", "-c", script]


def python_agent(user: User, program: str, *flags: str) -> list[str]:
    user.write(user.project / "agent.py", PRELUDE + program + "\nwhile True: signal.pause()\n")
    return shell_agent("exec python3 agent.py", *flags)


def noted(user: User, name: str) -> bytes:
    wait_for((user.project / name).exists, f"the agent's note {name}")
    return (user.project / name).read_bytes()


def cue(user: User, name: str) -> None:
    (user.project / name).touch()


def expect_screen(user: User, text: str) -> None:
    wait_for(lambda: text in user.box("screen", status=None).stdout,
             lambda: user.box("screen").stdout)


def expect_viewers(user: User, count: int) -> None:
    wait_for(lambda: user.boxes()[0]["clients"] == count, f"{count} viewers")


def status_field(pid: int, file: str, key: str) -> int:
    with as_root():
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key + ":"))


def modes(terminal: Terminal) -> str:
    names = ("cursor_flag alternate_on insert_flag keypad_flag keypad_cursor_flag wrap_flag "
             "mouse_any_flag mouse_all_flag mouse_sgr_flag origin_flag scroll_region_upper "
             "scroll_region_lower").split()
    return terminal.show(" ".join(f"{name}=#{{{name}}}" for name in names))


def restyle(style: dict[str, str], sgr: str) -> None:
    """Applies one of capture-pane's sequences, in which a colour always stands alone."""
    for kind, pattern in ("fg", r"[39]\d"), ("bg", r"4\d|10\d"), ("underline", "5[89]"):
        if re.fullmatch(pattern, sgr.split(";")[0]):
            style[kind] = "" if sgr in ("39", "49", "59") else sgr
            return
    for code in sgr.split(";"):
        if code == "0":
            style.clear()
        else:
            style[code] = code


def styled_lines(capture: str) -> Iterator[str]:
    """Spells out each run's style. capture-pane gives changes, also to blanks that it trims."""
    style: dict[str, str] = {}
    for line in capture.splitlines():
        runs = []
        for sgr, text in re.findall(r"\033\[([\d;:]*)m|([^\033]+)", line):
            if text:
                runs.append(f"<{' '.join(sorted(filter(None, style.values())))}>{text}")
            else:
                restyle(style, sgr)
        yield "".join(runs)


def picture(terminal: Terminal) -> list[str]:
    """All that tmux knows of a pane: history and screen with their colours, cursor and modes."""
    lines = styled_lines(terminal.screen("-e", "-S", "-"))
    return [terminal.show("cursor #{cursor_x},#{cursor_y}"), modes(terminal), *lines]


def expect_same(bare: Terminal, boxed: Terminal,
                view: Callable[[Terminal], list[str]] = picture) -> None:
    def difference() -> str:
        pairs = itertools.zip_longest(view(boxed), view(bare))
        return "\n".join([f"boxed {a!r}\nbare  {b!r}" for a, b in pairs if a != b][:4])

    wait_for(lambda: not difference(), difference)


class Pty:
    """Runs a command on a PTY. The test is the terminal: it sees each byte, and reads at will."""

    def __init__(self, user: User, *argv: str, columns: int = 100, rows: int = 30) -> None:
        self.master, self.slave = os.openpty()
        self.output = bytearray()
        self.resize(columns, rows)
        self.found = termios.tcgetattr(self.slave)
        os.set_blocking(self.master, False)
        self.process = user.spawn(*argv, stdin=self.slave, stdout=self.slave, stderr=self.slave,
                                  preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def __del__(self) -> None:
        os.close(self.master)
        os.close(self.slave)

    def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds: float = 0.02, size: int = 65536) -> bytes:
        ready = select.select([self.master], [], [], seconds)[0]
        data = os.read(self.master, size) if ready else b""
        self.output += data
        return data

    def expect(self, text: bytes, seconds: float = 60) -> None:
        deadline, searched = time.monotonic() + seconds, 0
        while self.output.find(text, max(0, searched - len(text))) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in {bytes(self.output[-2000:])!r}"
            searched = len(self.output)
            self.read()

    def type(self, data: bytes) -> None:
        while data:
            readable, writable, _ = select.select([self.master], [self.master], [], 30)
            assert readable or writable, "the client takes no input"
            if readable:
                self.read()
            if writable:
                data = data[os.write(self.master, data[:4096]):]

    def finish(self) -> int:
        """Waits for the command to end, and returns its status."""
        deadline = time.monotonic() + 30
        while self.read() or self.process.poll() is None:
            assert time.monotonic() < deadline, f"it still runs: {bytes(self.output[-2000:])!r}"
        while self.read(0):
            pass
        return int(self.process.returncode)

    def is_as_found(self) -> bool:
        return bool(termios.tcgetattr(self.slave) == self.found)

    def signal(self, number: signal.Signals) -> None:
        self.process.send_signal(number)


def watched(user: User, script: str) -> Pty:
    """A client of an agent that runs the script, in a box that asks about hosts."""
    start(user, f"stty -echo; echo ready; read x; {script}; read x", "--ask-net")
    client = Pty(user, "box", "attach")
    client.expect(b"ready")
    user.box("send", "go")
    return client
