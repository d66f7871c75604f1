"""Plain keys go straight to the agent's PTY, and keep their place among all other input."""

import os
import signal

import pytest

from harness import wait_for
from harness.attach import Pty, cue, noted, python_agent, status_field
from harness.boxes import named

ECHO = """
say("ready")
while (key := os.read(0, 1)) != b"!":
    say(b"<" + key + b">")
"""


def typing_client(user, rest=""):
    """Once its second key is back, it has been given the PTY."""
    client = Pty(user, "box", *python_agent(user, ECHO + rest))
    client.expect(b"ready")
    for key in b"1", b"2":
        client.type(key)
        client.expect(b"<" + key + b">")
    return client


def test_a_plain_key_does_not_wait_for_the_supervisor_but_never_overtakes(user):
    def reads():
        return status_field(client.process.pid, "io", "syscr")

    client = typing_client(user, 'note("first"); note("rest", hear(b"."))')
    supervisor, = named(user, "box-supervisor")
    os.kill(supervisor, signal.SIGSTOP)
    client.type(b"!")
    noted(user, "first")
    for key in b"\x01", b"a", b".":
        before = reads()
        client.type(key)
        wait_for(lambda: reads() > before, "the client's read")
    os.kill(supervisor, signal.SIGCONT)
    assert noted(user, "rest") == b"\x01a."


@pytest.mark.parametrize("source", ["client", "send"])
def test_keys_stay_behind_input_that_the_agent_has_not_read(user, source):
    client = typing_client(user, 'note("deaf"); cue("sent"); say("full"); cue("go")\n'
                                 'note("all", hear(b"."))')
    client.type(b"!")
    noted(user, "deaf")
    text = "x" * 100000
    if source == "client":
        client.type(text.encode())
    else:
        user.box("send", "--no-enter", text)
    cue(user, "sent")
    client.expect(b"full")
    cue(user, "go")
    for key in b"abc.":
        client.type(bytes([key]))
    assert noted(user, "all") == text.encode() + b"abc."


def test_a_read_only_client_does_not_hold_the_pty(user):
    def holds_pty(pid):
        folder = f"/proc/{pid}/fd"
        return any(os.readlink(f"{folder}/{fd}").endswith("ptmx") for fd in os.listdir(folder))

    client = typing_client(user)
    watcher = Pty(user, "box", "attach", "--read-only")
    watcher.expect(b"ready")
    watcher.type(b"3")
    client.type(b"4")
    watcher.expect(b"<4>")
    assert holds_pty(client.process.pid) and not holds_pty(watcher.process.pid)
