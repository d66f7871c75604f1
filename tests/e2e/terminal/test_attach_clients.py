"""Several clients at once, and clients that are read-only, slow or stalled."""

import json
import re
import signal
import socket
import struct
import time

import pytest

from harness import Terminal, wait_for
from harness.attach import (DETACH, Pty, cue, expect_screen, expect_viewers, noted, python_agent,
                            shell_agent)

HELLO, ATTACH, INPUT, RESIZE = 1, 7, 72, 73
FLOOD = "echo ready; until [ -e go ]; do sleep 0.02; done; seq {}; echo end; touch done; exec cat"


def numbered(count):
    return b"".join(b"%d\r\n" % number for number in range(1, count + 1))


def test_all_clients_see_the_output_and_the_last_one_used_sets_the_size(user):
    script = "echo ready; while read w; do echo $w $(stty size); done"
    first = Pty(user, "box", *shell_agent(script))
    first.expect(b"ready")
    second = Pty(user, "box", "attach", columns=60, rows=20)
    second.expect(b"ready")
    for typist, line in [(second, b"two 20 60"), (first, b"one 30 100"), (second, b"last 20 60")]:
        typist.type(line.split()[0] + b"\r")
        first.expect(line)
        second.expect(line)
    second.type(DETACH)
    second.finish()
    expect_viewers(user, 1)
    user.box("send", "sent")
    first.expect(b"sent 30 100")


def test_a_query_goes_to_exactly_one_terminal(user):
    first = Pty(user, "box", *python_agent(user, r"""
say("ready")
hear(b"?")
say("<\033[c>")
note("answer", hear(b"."))"""))
    first.expect(b"ready")
    others = [Pty(user, "box", "attach"), Pty(user, "box", "attach", "--read-only")]
    for other in others:
        other.expect(b"ready")
    first.type(b"?")
    first.expect(b"<\033[c>")
    for other in others:
        other.expect(b"<>")
    first.type(b"\033[?1;2c.")
    assert noted(user, "answer") == b"\033[?1;2c."


ASKER = r"""
say("ready")
cue("go")
say("\033[3;7H\033[5n\033[6n\033[c")
note("answers", hear(b"c"))
note("later", hear(b"."))"""
OWN_ANSWERS = b"\033[3;7R\033[?62;22c"


@pytest.mark.parametrize("how", ["key", "SIGKILL"])
def test_queries_that_a_leaving_terminal_has_not_answered_are_answered_for_it(user, how):
    pty = Pty(user, "box", *python_agent(user, ASKER))
    pty.expect(b"ready")
    cue(user, "go")
    pty.expect(b"\033[c")
    if how == "key":
        pty.type(b"\033[0n" + DETACH)
    else:
        pty.signal(signal.SIGKILL)
    assert noted(user, "answers") == b"\033[0n" + OWN_ANSWERS


def test_queries_are_answered_for_a_stalled_terminal_and_its_late_replies_dropped(user):
    pty = Pty(user, "box", *python_agent(user, ASKER))
    pty.expect(b"ready")
    pty.signal(signal.SIGSTOP)
    cue(user, "go")
    assert noted(user, "answers") == b"\033[0n" + OWN_ANSWERS
    pty.signal(signal.SIGCONT)
    pty.expect(b"\033[c")
    pty.type(b"a\033[0n\033[9;9Rb\033[?1;2c\033[1;2R.")
    assert noted(user, "later") == b"ab\033[1;2R."


def test_a_reply_that_comes_after_the_detach_key_does_not_reach_the_shell(user):
    argv = python_agent(user, r'say("\033[c")')
    pty = Pty(user, "sh", "-c", 'box "$@"; read line; echo "shell:$line:"', "sh", *argv)
    pty.expect(b"\033[c")
    pty.type(DETACH)
    pty.expect(b"\033[5n")
    pty.type(b"\033[?1;2c\033[0nnext\n")
    pty.expect(b"shell:next:")


def test_queries_are_answered_while_only_a_read_only_client_watches(user):
    user.box(*python_agent(user, r'say("ready"); cue("go"); say("\033[5n"); note("a", hear(b"n"))',
                           "-d"))
    watcher = Pty(user, "box", "attach", "--read-only")
    watcher.expect(b"ready")
    cue(user, "go")
    assert noted(user, "a") == b"\033[0n"
    watcher.type(DETACH)
    assert watcher.finish() == 0


def type_over_the_socket(user, read_only, text):
    """Attaches, resizes and types without the client program, which would not even try."""
    [path] = [path for path in user.runtime.rglob("*") if path.is_socket()]
    window = {"rows": 11 + read_only, "columns": 44}
    messages = [(HELLO, {"protocol": 1}), (ATTACH, {**window, "read_only": read_only}),
                (RESIZE, window), (99, b"unknown"), (INPUT, text)]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        for kind, payload in messages:
            data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            client.sendall(struct.pack("IHH", len(data), kind, 0) + data)
        expect_viewers(user, 1)
    expect_viewers(user, 0)


def test_the_supervisor_drops_a_read_only_clients_input_and_size(user):
    user.box(*shell_agent("while read w; do echo got $w $(stty size); done", "-d"))
    type_over_the_socket(user, False, b"allowed\r")
    expect_screen(user, "got allowed 11 44")
    type_over_the_socket(user, True, b"forbidden\r")
    user.box("send", "sent")
    expect_screen(user, "got sent 11 44")
    assert "forbidden" not in user.box("screen").stdout


def test_a_stalled_client_holds_up_nobody_and_is_redrawn(user):
    user.box(*shell_agent(FLOOD.format(1500000), "-d"))
    fast, stalled = Pty(user, "box", "attach"), Pty(user, "box", "attach")
    fast.expect(b"ready")
    stalled.expect(b"ready")
    cue(user, "go")
    fast.expect(b"\nend")
    assert numbered(1500000) in fast.output
    stalled.expect(b"1500000\r\nend")
    assert len(stalled.output) < len(fast.output) / 2


def test_the_agent_goes_on_when_its_only_client_stalls(user):
    stalled = Pty(user, "box", *shell_agent(FLOOD.format(500000)))
    stalled.expect(b"ready")
    stalled.signal(signal.SIGSTOP)
    cue(user, "go")
    noted(user, "done")
    stalled.signal(signal.SIGCONT)
    stalled.expect(b"500000\r\nend")


def test_a_client_that_stalls_for_less_than_a_mebibyte_loses_nothing(user):
    stalled = Pty(user, "box", *shell_agent(FLOOD.format(120000)))
    stalled.expect(b"ready")
    cue(user, "go")
    noted(user, "done")
    stalled.expect(b"\nend")
    assert numbered(120000) in stalled.output


def test_a_sole_client_that_is_merely_slow_loses_nothing(user):
    slow = Pty(user, "box", *shell_agent("seq 900000"))
    slow.expect(b"\n1000\r")
    for _ in range(60):  # 40 kB/s, for longer than it takes to count as stalled
        slow.read(size=2000)
        time.sleep(0.05)
    assert slow.finish() == 0
    assert numbered(900000) in slow.output


def test_the_detach_key_works_in_a_flood(user):
    terminal = Terminal(user)
    terminal.run("box --agent shell . -- -c 'exec yes flood'")
    terminal.expect("flood\nflood")
    terminal.type(DETACH)
    terminal.expect_prompt()
    terminal.run("box attach")
    terminal.expect(re.compile(r"\A(flood\n){20}"))
    terminal.type(DETACH)
    wait_for(lambda: user.boxes()[0]["clients"] == 0, "the second detach")
