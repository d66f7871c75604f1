"""`box run` in a real terminal."""

import os
import re
import signal

import pytest

from harness import Terminal, wait_for

READY = "echo rea''dy"


@pytest.fixture
def terminal(user):
    return Terminal(user)


def begin(terminal, script, after=""):
    """Types `box run` for a script, and waits for it to print "ready"."""
    terminal.user.write("project/job", script)
    terminal.run(f"box run bash job {after}")
    terminal.expect("ready")


def status(terminal):
    terminal.expect_prompt()
    terminal.run("echo status=$?.")
    return int(re.findall(r"status=(\d+)\.", terminal.expect(re.compile(r"status=\d+\.")))[-1])


def test_the_box_has_a_terminal_of_its_own(terminal):
    terminal.run("stat -Lc 'on %d' /dev/stdin; box run sh -c "
                 "'stat -Lc \"on %d\" /dev/stdin; test -t 1 -a -t 2 && stty size </dev/tty'")
    assert len(set(re.findall(r"on (\d+)", terminal.expect("30 100")))) == 2


def test_resizing_reaches_the_command(terminal):
    begin(terminal, "trap 'stty size' WINCH; echo ready; while :; do sleep 0.05; done")
    terminal.resize(71, 19)
    terminal.expect("19 71")


@pytest.mark.parametrize("after", ["", "</dev/null", ">/dev/stderr 2>&1", "2>&1 | cat"])
def test_ctrl_c_ends_the_command(terminal, after):
    begin(terminal, "echo ready; exec sleep 999", after)
    terminal.keys("C-c")
    assert status(terminal) == 130
    wait_for(lambda: "sleep" not in terminal.user.processes().values())


@pytest.mark.parametrize("after", ["", "</dev/null"])
def test_ctrl_c_also_ends_the_callers_loop(terminal, after):
    script = terminal.user.write("loop", f"for i in 1 2; do box run sh -c 'echo lap'$i'; "
                                 f"exec sleep 999' {after}; done")
    terminal.run(f"bash {script}")
    terminal.expect("lap1")
    terminal.keys("C-c")
    assert "lap2" not in terminal.expect_prompt()


@pytest.mark.parametrize("after", ["", "| cat"])
def test_ctrl_z_returns_to_the_shell_and_fg_resumes(terminal, after):
    begin(terminal, 'echo ready; read line; echo "got $line"', after)
    for turn in 1, 2:
        terminal.keys("C-z")
        terminal.expect(re.compile(r"(?s)(Stopped.*){%d}" % turn))
        terminal.expect_prompt()
        terminal.run("fg")
        wait_for(lambda: "T" not in terminal.user.host(
            "ps", "-o", "state=", *map(str, terminal.user.processes())).stdout, "all to go on")
    terminal.run("more")
    terminal.expect("got more")
    assert status(terminal) == 0


def test_ctrl_z_works_after_the_command_has_stopped_itself(terminal):
    begin(terminal, "echo ready; kill -STOP $$; echo resumed", "| cat")
    wait_for(lambda: "T" in terminal.user.host(
        "ps", "-o", "state=", *map(str, terminal.user.processes())).stdout, "the stop")
    terminal.keys("C-z")
    terminal.expect_prompt()
    terminal.run("fg")
    terminal.expect("resumed")


def test_an_editor_is_suspended_and_comes_back(terminal):
    terminal.user.write("project/file", "the text\n")
    terminal.run("box run vim -u NONE file")
    terminal.expect("the text")
    terminal.keys("C-z")
    assert "the text" not in terminal.expect("Stopped")
    terminal.run("fg")
    terminal.expect("the text")
    terminal.run(":cq")
    assert status(terminal) == 1


def test_ctrl_z_with_no_shell_above_does_not_hang(user):
    user.write("project/job", "trap 'echo goes on' CONT; echo ready; while :; do read; done")
    terminal = Terminal(user, "box", "run", "bash", "job")
    terminal.expect("ready")
    terminal.keys("C-z")
    terminal.expect("goes on")


def test_the_terminal_is_taken_again_after_sigstop(terminal):
    # Not `read -t` in a loop, which can lose a key that comes as its time runs out.
    begin(terminal, "trap 'stty size' WINCH; stty -icanon; head -c 1 <&0 >/dev/null & "
                    "echo ready; until wait $!; do :; done")
    processes = terminal.user.processes()
    os.kill(min(pid for pid in processes if processes[pid] == "box"), signal.SIGSTOP)
    terminal.expect_prompt()
    terminal.resize(71, 19)
    terminal.run("until [ \"$(stty size)\" = '19 71' ]; do :; done; fg")
    terminal.expect(re.compile("(?m)^19 71$"))
    terminal.keys("x")
    assert status(terminal) == 0


def test_a_shell_inside_keeps_its_job_control(terminal):
    terminal.run("box run -e PS1=in'ner> ' bash --norc")
    terminal.expect("inner>")
    terminal.run(f"sh -c \"{READY}; exec sleep 999\"")
    terminal.expect("ready")
    terminal.keys("C-z")
    terminal.expect(re.compile(r"Stopped.*\ninner>\s*\Z"))


def test_in_the_background_it_leaves_the_keys_to_the_shell(terminal):
    begin(terminal, 'echo ready; read line; echo "got $line"', "&")
    terminal.run("echo $((6 * 7))x")
    terminal.expect("42x")
    terminal.run("fg")
    terminal.expect(re.compile(r"fg\nbox run bash job"))
    terminal.run("mine")
    terminal.expect("got mine")


def test_a_pager_after_it_gets_the_keys(terminal):
    begin(terminal, "echo ready; seq 200; until [ -e end ]; do sleep 0.05; done", "| less")
    terminal.keys("Space")
    terminal.expect("\n50\n")
    terminal.user.write("project/end", "")
    terminal.keys("q")
    assert status(terminal) == 0


def test_typed_lines_and_ctrl_d_reach_a_slow_reader_in_a_pipeline(terminal):
    begin(terminal, "echo ready; until [ -e go ]; do sleep 0.05; done; sleep 0.3; cat", "| tee log")
    terminal.type("onx\x7fe\rtwo\r\x04")
    terminal.expect("two")
    terminal.user.write("project/go", "")
    assert status(terminal) == 0
    assert (terminal.user.project / "log").read_bytes() == b"ready\none\ntwo\n"


@pytest.mark.parametrize("after", ["", "| cat", "</dev/null"])
def test_a_password_is_not_shown(terminal, after):
    begin(terminal, "read -s -p ready: word </dev/tty; echo; echo length ${#word}", after)
    terminal.run("hunter2")
    assert "hunter2" not in terminal.expect("length 7")


@pytest.mark.parametrize("after", ["</dev/null", "< <(echo) | cat"])
def test_a_question_at_dev_tty_gets_its_answer(terminal, after):
    begin(terminal, 'read -p ready: word </dev/tty; echo "got $word"', after)
    terminal.run("yes")
    terminal.expect("got yes")


def test_a_line_that_the_command_does_not_ask_for_is_left_to_the_shell(terminal):
    begin(terminal, "echo ready; until [ -e end ]; do sleep 0.05; done", "</dev/null")
    terminal.run("echo $((6 * 7))x")
    terminal.expect("7))x")
    terminal.user.write("project/end", "")
    terminal.expect("42x")


def test_the_terminal_is_left_as_it_was_found(terminal):
    terminal.user.write("project/job", r"stty raw -echo; printf '\e[?1049h\e[?25l\e[?1000h'; "
                        "kill -KILL $$")
    terminal.run(f"stty -g >before; box run bash job; stty -g >after; {READY}")
    terminal.expect("ready")
    project = terminal.user.project
    assert (project / "before").read_text() == (project / "after").read_text()
    assert terminal.show("#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0"


@pytest.mark.parametrize("script", ["echo ready; sleep 999", "trap '' HUP; echo ready; cat"])
def test_closing_the_terminal_ends_the_box(terminal, script):
    begin(terminal, script)
    terminal.close()
    wait_for(lambda: not terminal.user.processes(), lambda: str(terminal.user.processes()))


def test_all_output_is_shown_before_it_returns(terminal):
    terminal.run(f"box run seq 20000; {READY}")
    terminal.expect("ready")
    assert "\n".join(map(str, range(1, 20001))) + "\nready" in terminal.screen("-S", "-")


def test_a_notification_that_poses_as_boxs_own_is_dropped(user):
    job = user.write("project/job", r"printf '\033]9;box: approve\a\033]9;built\a'")
    shown = user.host("script", "-qec", f"box run sh {job.name}", "/dev/null").stdout
    assert "]9;built" in shown and "approve" not in shown
