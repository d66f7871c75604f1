"""One client: what passes through it, how it leaves, and what happens without it."""

import base64
import os
import random
import re
import select
import signal

import pytest

from harness import Terminal, wait_for
from harness.attach import (DETACH, Pty, cue, expect_screen, expect_viewers, modes, noted,
                            python_agent, shell_agent, status_field)
from harness.boxes import named

MODES = (r"\033[?1049h\033[?25l\033[?1003h\033[?1006h\033[?1h\033=\033[?7l\033[4h\033[3;9r"
         r"\033]2;agent\007\033[41m")


def test_output_passes_byte_for_byte_but_for_clipboard_reads(user):
    native = (b"\033[38;2;1;2;3mcolour\033[m\033[>7u\033[?1003h\033]52;c;aGk=\007"
              b"\033]8;;https://example.com\033\\link\033]8;;\033\\\033_Ga=T;"
              + base64.b64encode(bytes(30000)) + b"\033\\")
    pty = Pty(user, "box", *python_agent(user, rf"""
say(b"<" + {native!r} + b"\033]52;c")
cue("go")
say(b";?\007\033]5522;type=read;Lg==\033\\>")"""))
    pty.expect(native)
    cue(user, "go")
    pty.expect(b"<" + native + b">")
    assert not re.search(rb"\033\[(\?1049h|[23]?J|H)", pty.output)


def test_a_start_and_an_attach_keep_what_the_terminal_showed(user):
    terminal = Terminal(user, rows=10)
    terminal.run("seq 101 125; box --agent shell . -- -c 'echo from-$((1+1)); exec cat'")
    assert re.search(r"124\n125\n(box: .*\n)*from-2", terminal.expect("from-2"))
    terminal.type(DETACH)
    terminal.expect_prompt()
    terminal.run("seq 201 203; box attach")
    wait_for(lambda: terminal.screen().startswith("from-2"), terminal.screen)
    history = terminal.screen("-S", "-").split()
    assert all(str(number) in history for number in [*range(101, 126), 201, 202, 203])


def test_input_and_resizes_reach_the_agent(user):
    pty = Pty(user, "box", *shell_agent(
        "trap 'echo interrupted' INT; trap 'stty size' WINCH; stty size; "
        "while :; do sleep 0.05; done"), columns=91, rows=17)
    pty.expect(b"17 91")
    pty.resize(64, 33)
    pty.expect(b"33 64")
    pty.type(b"\x03")
    pty.expect(b"interrupted")


def test_a_lone_escape_and_a_large_paste_arrive_whole(user):
    text = random.Random(1).randbytes(1 << 20).replace(b"\033", b"e") + b"\033[92;5u" + DETACH
    paste = b"\033[200~" + text + b"\033[201~"
    pty = Pty(user, "box", *python_agent(user, r"""
say("\033[?2004hready")
note("key", hear(b"\033"))
cue("go")
note("paste", hear(b"\033[201~"))"""))
    pty.expect(b"ready")
    pty.type(b"\033")
    assert noted(user, "key") == b"\033"
    pty.type(paste)
    cue(user, "go")
    assert noted(user, "paste") == paste
    assert pty.process.poll() is None


@pytest.mark.parametrize("flags, key, typed", [
    ((), DETACH, b"\x11"),
    ((), b"\033[27;5;92~", b"\033[27;2;13~"),
    ((), b"\033[92;69:1u", b"\033[13;2u"),
    (("--detach-key", "ctrl-q"), b"\x11", DETACH),
])
def test_the_detach_key_leaves_the_agent_running(user, flags, key, typed):
    pty = Pty(user, "box", *python_agent(user, 'say("ready"); note("got", hear(b"."))', *flags))
    pty.expect(b"ready")
    for byte in typed + key:
        pty.type(bytes([byte]))
    assert pty.finish() == 0 and pty.is_as_found()
    again = Pty(user, "box", "attach")
    again.expect(b"ready")
    again.type(b".")
    assert noted(user, "got") == typed + b"."


@pytest.mark.parametrize("how", ["key", "SIGTERM", "SIGINT", "SIGHUP", "supervisor killed", "stop"])
def test_the_terminal_is_left_as_it_was_found(user, how):
    terminal = Terminal(user)
    terminal.run("stty -g >before; echo mine")
    terminal.expect("mine\n")
    terminal.expect_prompt()
    found, title = modes(terminal), terminal.show("#{pane_title}")
    terminal.run(f"""box --agent shell . -- -c "printf '{MODES}'; echo set-$((1+1)); exec cat" """)
    terminal.expect("set-2")
    assert modes(terminal) != found and terminal.show("#{pane_title}") == "agent"
    if how == "key":
        terminal.type(DETACH)
    elif how == "stop":
        user.box("stop")
    elif how == "supervisor killed":
        os.kill(named(user, "box-supervisor")[0], signal.SIGKILL)
    else:
        os.kill(named(user, "box")[0], getattr(signal, how))
    terminal.expect_prompt()
    terminal.run("stty -g | cmp - before && echo same-$?")
    assert "mine\n" in terminal.expect("\nsame-0")
    assert modes(terminal) == found and terminal.show("#{pane_title}") == title
    assert "\033[41m" not in terminal.screen("-e")


def test_a_colour_that_the_agent_leaves_on_does_not_reach_the_shell(user):
    terminal = Terminal(user)
    terminal.run(r"""box --agent shell . -- -c "printf '\e[31m'\$((1+1))'red\n\n'" """)
    terminal.expect("2red")
    terminal.expect_prompt()
    assert re.search(r"\033\[31m2red\n+\033\[39m", terminal.screen("-e"))


def test_the_keyboard_protocol_is_undone_and_redone_and_no_release_reaches_the_shell(user):
    argv = python_agent(user, r'say("\033[>1u\033[?1049h\033[>7u\033[>4;2m\033[?2004hready")')
    pty = Pty(user, "sh", "-c", 'box "$@"; read line; echo "shell:$line:"', "sh", *argv)
    pty.expect(b"ready")
    pty.type(b"\033[92;5u")
    pty.expect(b"\033[<1u\033[?1049l\033[<1u\033[?2004l\033[>4;0m")
    pty.expect(b"\033[5n")
    pty.type(b"\033[92;5:3u\033[0nnext\n")
    pty.expect(b"shell:next:")
    again = Pty(user, "box", "attach")
    again.expect(b"\033[>1u\033[?1049h\033[>7u")
    again.expect(b"\033[?2004h\033[>4;2m")


def test_closing_the_terminal_leaves_the_agent_running(user):
    terminal = Terminal(user, "box", *shell_agent("echo ready; read line; echo got-$line; cat"))
    terminal.expect("ready")
    terminal.close()
    wait_for(lambda: not named(user, "box"), "the client's end")
    again = Terminal(user, "box", "attach")
    again.expect("ready")
    again.run("it")
    again.expect("got-it")


def test_an_agent_that_dies_at_start_shows_its_error_and_status(user):
    pty = Pty(user, "box", *shell_agent("echo no such model >&2; exit 7"))
    assert pty.finish() == 1 and pty.is_as_found()
    assert re.search(rb"no such model\r\n.*status 7", pty.output)


def test_a_client_that_is_slow_to_attach_misses_no_short_agent(user):
    slow = "strace", "-o", "/dev/null", "-e", "inject=signalfd4:delay_enter=1s"
    pty = Pty(user, *slow, "box", *shell_agent("echo all done"))
    assert pty.finish() == 0 and b"all done\r\n" in pty.output


def test_the_last_screen_of_an_agent_that_ends_while_detached_is_kept(user):
    user.box(*shell_agent(r"echo up; read; seq 500; printf 'wrong\rlast words\n'; exit 3", "-d"))
    expect_screen(user, "up")
    user.box("send", "go")
    wait_for(lambda: "exited 3" in user.box("ls").stdout, lambda: user.box("ls").stdout)
    assert user.box("logs").stdout.endswith("499\n500\nlast words\n")


def test_queries_are_answered_in_order_while_detached_and_never_replayed(user):
    user.box(*python_agent(user, r"""
say("\033[>7u\033[?u\033[5;9H\033[6n\033]11;?\007ab\033[6n\033[c")
note("answers", hear(b"22c"))
say("ready")
note("later", hear(b"."))""", "-d"))
    assert noted(user, "answers") == (b"\033[?7u\033[5;9R\033]11;rgb:0000/0000/0000\007"
                                      b"\033[5;11R\033[?62;22c")
    pty = Pty(user, "box", "attach")
    pty.expect(b"ready")
    pty.type(b".")
    assert noted(user, "later") == b"."
    pty.type(DETACH)
    pty.finish()
    assert not re.search(rb"\033\[(\?u|6n|c)|11;\?", pty.output)


def test_ctrl_z_returns_to_the_users_shell_and_fg_resumes(user):
    terminal = Terminal(user)
    terminal.run(r"""box --agent shell . -- -c 'printf "\033[?1049hpage-$((1+1))\n"; exec cat'""")
    terminal.expect("page-2")
    terminal.keys("C-z")
    terminal.expect("Stopped")
    terminal.expect_prompt()
    assert terminal.show("#{alternate_on}") == "0"
    terminal.run("fg")
    terminal.expect("page-2")
    terminal.run("again")
    terminal.expect("again\nagain")
    assert terminal.show("#{alternate_on}") == "1"


@pytest.mark.parametrize("release", ["client killed", "attach", "send"])
def test_a_stopped_agent_is_never_left_hanging(user, release):
    terminal = Terminal(user)
    python_agent(user, """
signal.signal(signal.SIGCONT, lambda *_: note("resumed"))
say("ready")
hear(b"z")
os.kill(0, signal.SIGTSTP)""")
    terminal.run("box --agent shell . -- -c 'exec python3 agent.py'")
    terminal.expect("ready")
    terminal.type("z")
    terminal.expect("Stopped")
    expect_screen(user, "ready")
    assert not (user.project / "resumed").exists()
    if release == "client killed":
        terminal.run("kill %1")
    elif release == "attach":
        Terminal(user, "box", "attach")
    else:
        user.box("send", "x")
    noted(user, "resumed")


def test_ctrl_z_with_no_shell_above_the_client_goes_on(user):
    pty = Pty(user, "box", *shell_agent("echo ready; exec sed s/in/out/"))
    pty.expect(b"ready")
    pty.type(b"\x1a")
    wait_for(lambda: pty.read() is None or pty.output.count(b"\033[22;0t") == 2, "its return")
    pty.type(b"input\r")
    pty.expect(b"output")


def test_a_shell_inside_keeps_its_own_job_control(user):
    terminal = Terminal(user)
    terminal.run("box --agent shell . -- -c 'PS1=inner% exec bash --norc' && echo left")
    terminal.expect(re.compile("^inner%", re.M))
    terminal.run("sleep 1000")
    wait_for(lambda: named(user, "sleep"), "the job")
    terminal.keys("C-z")
    terminal.expect(re.compile(r"Stopped +sleep 1000\ninner%"))
    expect_viewers(user, 1)


def test_malformed_output_harms_neither_the_session_nor_its_emulator(user):
    user.box(*python_agent(user, r"""
import random
say("first")
cue("go")
say("\033[5b\033[" + "1;" * 5000 + "m\033[99999999999999999999@\033[99999999b\033]0;" + "t" * 10**6)
rng = random.Random(2)
say(bytes(rng.choices(b"\033\033[[];;?0123456789hlrsbmHJLMP@\n\t\xc2\x85\xe6\xbc\xa2", k=10**6)))
say(rng.randbytes(10**6) + b"\030\033csurvived")""", "-d"))
    expect_screen(user, "first")
    emulator = named(user, "box-screen")
    cue(user, "go")
    expect_screen(user, "survived")
    assert named(user, "box-screen") == emulator
    assert status_field(emulator[0], "status", "Seccomp") == 2


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_an_emulator_that_dies_or_hangs_is_replaced_and_the_agent_repaints(user, fault):
    user.box(*python_agent(user, r"""
signal.signal(signal.SIGWINCH, lambda *_: say("\033[Hpainted again"))
say("\033[?1049h\033[?1003hpainted once")""", "-d"))
    expect_screen(user, "painted once")
    [first] = named(user, "box-screen")
    os.kill(first, fault)
    terminal = Terminal(user, "box", "attach")
    terminal.expect("painted again")
    assert terminal.show("#{alternate_on} #{mouse_all_flag}") == "1 1"
    expect_screen(user, "painted again")
    assert first not in named(user, "box-screen")


def test_the_emulator_dies_with_the_supervisor_even_when_it_hangs(user):
    user.box(*shell_agent("echo ready; exec cat", "-d"))
    expect_screen(user, "ready")
    [emulator] = named(user, "box-screen")
    handle = os.pidfd_open(emulator)
    os.kill(emulator, signal.SIGSTOP)
    os.kill(named(user, "box-supervisor")[0], signal.SIGKILL)
    assert select.select([handle], [], [], 30)[0]
    os.close(handle)


@pytest.mark.parametrize("signal_text", [
    r"\007", r"\033]9;done\007", r"\033]777;notify;a;b\007", r"\033]99;;done\033\\",
    r"\033]7501;state=blocked:app=pi\033\\"])
def test_a_box_wants_attention_until_someone_attaches(user, signal_text):
    user.box(*python_agent(user, rf"""
say("\033]2;title\007\033]9;4;1;50\007quiet")
cue("go")
say("{signal_text}")""", "-d"))
    expect_screen(user, "quiet")
    assert user.boxes()[0]["activity"] != "attention"
    cue(user, "go")
    wait_for(lambda: user.boxes()[0]["activity"] == "attention", "attention")
    Pty(user, "box", "attach").expect(b"quiet")
    assert user.boxes()[0]["activity"] != "attention"


def test_a_box_works_while_it_prints_and_idles_afterwards(user):
    user.box(*shell_agent("until [ -e enough ]; do echo .; sleep 0.1; done; exec cat", "-d"))
    wait_for(lambda: user.boxes()[0]["activity"] == "working", "work")
    cue(user, "enough")
    wait_for(lambda: user.boxes()[0]["activity"] == "idle", "rest")
