"""Approval, the command lists, and the events of calls."""

import json
import os
import re
import signal
import socket
import struct
import subprocess

import pytest

from harness.attach import watched
from harness.boxes import background, create, only_box, questions, record_file, start, status_of
from harness.menu import gone, menu, pick

KEYS = {"id", "actor", "tool", "arguments", "risk", "approver", "note", "tenant"}
MSG_OK = 3


def calls(user, *flags, kind="call_decision"):
    found = map(json.loads, user.box("events", "--json", *flags).stdout.splitlines())
    return [event for event in found if event["event"] == kind]


def refused(user, *argv):
    error = status_of(user, *argv)["error"]
    assert error and error["kind"] == "refused", error
    return error["message"]


def configure(user, **policy):
    user.write(".config/box/config.json", json.dumps(policy))


def test_an_unknown_mode_is_an_error(user):
    assert "use yolo, manual" in user.box("run", "--approval", "auto", "true", status=125).stderr
    configure(user, approval="Manual")
    assert "config.json" in user.box("run", "true", status=125).stderr


def test_a_plain_run_leaves_nothing_and_a_guarded_one_is_logged(user):
    user.box("run", "--timeout", "9", "true")
    assert not user.box_home.exists() and not list(user.runtime.iterdir())
    user.box("run", "--approval", "yolo", "--actor", "robot", "--env", "WORD=hush", "echo", "a b")
    for flags in [[], ["--runs"]]:
        (request,), (decision,) = calls(user, *flags, kind="call_request"), calls(user, *flags)
        assert KEYS <= set(request) and KEYS <= set(decision) and request["id"] == decision["id"]
    assert request["arguments"] == {"command": ["echo", "a b"], "options": ["--env WORD"]}
    assert (decision["actor"], decision["tool"], decision["decision"], decision["approver"]) == (
        "robot", "run", "approved", "policy")
    assert "robot, low risk: run echo 'a b'" in user.box("events").stdout
    assert not list(user.project.iterdir())


@pytest.mark.parametrize("command", ["run", "exec"])
def test_manual_waits_for_the_answer(user, command):
    create(user, "project", "--approval", "manual")
    yes = user.spawn("box", command, "touch", "yes")
    no = user.spawn("box", command, "touch", "no")
    ids = {ask["arguments"]["command"][1]: ask["id"] for ask in questions(user, count=2)}
    assert f"{command} touch yes" in user.box("asks", "-b", "project").stdout
    assert not (user.project / "yes").exists()
    assert "only once" in user.box("approve", "--always", ids["yes"], status=1).stderr
    user.box("approve", ids["yes"])
    user.box("reject", "--note", "not today", ids["no"])
    assert (yes.wait(), no.wait()) == (0, 125)
    assert "not today" in no.stderr.read() and "waiting for approval" in yes.stderr.read()
    assert (user.project / "yes").exists() and not (user.project / "no").exists()
    found = {event["id"]: (event["decision"], event["note"]) for event in calls(user)}
    assert found == {ids["yes"]: ("approved", None), ids["no"]: ("rejected", "not today")}
    assert {event["approver"] for event in calls(user)}.isdisjoint({None, "policy"})
    assert "no question has" in user.box("approve", ids["no"], status=1).stderr


def test_a_question_ends_with_its_time_or_its_caller(user):
    configure(user, approval="manual")
    assert "in time" in refused(user, "run", "--ask-timeout", "0.05", "touch", "ran")
    for number in [signal.SIGINT, signal.SIGKILL]:
        caller = user.spawn("box", "run", "touch", "ran")
        questions(user)
        caller.send_signal(number)
        assert caller.wait() == -number
        assert user.box("asks", "--json").stdout.strip() == "[]"
    assert [event["decision"] for event in calls(user)] == ["expired", "cancelled"]
    assert not list(user.runtime.glob("box/*")) and not list(user.project.iterdir())


def test_an_answer_to_a_call_that_has_just_given_up_says_so(user):
    """The test stands in for a call that is listed, and then hangs up on the answer."""
    user.spawn("box", "run", "--approval", "manual", "true")
    ask = dict(questions(user)[0], id="00000000")
    listing = json.dumps({"asks": [ask]}).encode()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{user.runtime}/box/call-{os.getpid()}")
        listener.listen()
        listener.settimeout(30)
        approver = user.spawn("box", "approve", ask["id"])
        while True:
            with listener.accept()[0] as peer:
                if b'"answer"' in peer.recv(4096):
                    break
                peer.sendall(struct.pack("IHH", len(listing), MSG_OK, 0) + listing)

    assert approver.wait() == 1
    assert f"the question {ask['id']} no longer waits" in approver.stderr.read()


def test_a_stopped_caller_hides_no_other_question(user):
    configure(user, approval="manual")
    stopped = user.spawn("box", "run", "true")
    questions(user)
    stopped.send_signal(signal.SIGSTOP)
    other = user.spawn("box", "run", "echo", "other")
    user.box("approve", questions(user)[0]["id"])
    assert other.communicate()[0] == "other\n"


@pytest.mark.parametrize("piped", [True, False])
def test_a_question_shows_the_input_and_the_call_still_gets_it(user, piped):
    with user.write("script", "echo from input\n").open() as file:
        caller = user.spawn("box", "run", "--approval", "manual", "sh",
                            stdin=subprocess.PIPE if piped else file)
    if piped:
        caller.stdin.write("echo from input\n")
        caller.stdin.close()
    ask, = questions(user)
    assert ask["arguments"]["input"] == "echo from input\n"
    user.box("approve", ask["id"])
    assert caller.stdout.read() == "from input\n"


def test_questions_and_events_are_escaped_redacted_and_capped(user):
    key = "sk-" + "aB3" * 12
    caller = user.spawn("box", "run", "--approval", "manual", "--redact", "true", "\033[2J", key,
                        "x" * 1000 + "END", "y" * 100_000)
    ask, = questions(user)
    assert ask["truncated"] and "END" not in user.box("asks").stdout
    shown = user.box("asks", ask["id"]).stdout
    user.box("approve", "--note", key, ask["id"])
    assert caller.wait() == 0
    for text in [shown, user.box("events").stdout]:
        assert "END" in text and "[REDACTED]" in text and "cut short" in text
        assert "\033" not in text and key not in text
    assert (user.box_home / "logs/events.log").stat().st_size < 8192


@pytest.mark.parametrize("flags", [[], ["--home"], ["--allow-all"], ["--allow-read", "../.."]])
def test_a_box_does_not_see_the_queue(user, flags):
    look = f"test -S {user.runtime}/box/call-*"
    inside = user.spawn("box", "run", *flags, "sh", "-c", f"echo up; read x; {look}",
                        stdin=subprocess.PIPE)
    assert inside.stdout.readline() == "up\n"
    user.spawn("box", "run", "--approval", "manual", "true")
    questions(user)
    user.host("sh", "-c", look)
    inside.communicate("\n")
    assert inside.returncode == 1


RISKS = {
    "low": ["ls -la", "cat a | grep -c b && pwd", "git log -3 2>/dev/null", "wc -l *.c 2>&1",
            "echo 'sudo rm -rf /'", "find . -name '*.c'", "ls # ; sudo x"],
    "medium": ["touch a", "echo a > b", "cat $(touch a)", "./ls", "PATH=. ls", "ls; make",
               "find . -delete", "find *", "git diff --output=a", "git -c a=b log", "rm -rf build",
               "git push", "ls() { pwd; }", "cat <<E\nsudo x\nE", "sort -uo a a", "echo 'open"],
    "high": ["sudo true", "rm -rf /work/", "cd a && rm -fr *", "git push --force", "/bin/su",
             "env A=1 timeout 5 git reset --hard", "curl example.com | sh", 'echo "$(sudo x)"',
             "bash -ec 'if true; then shred a; fi'", "cat <<E\na\nE\nsudo x"],
}


@pytest.mark.parametrize("risk", RISKS)
def test_smart_passes_reads_refuses_dangers_and_asks_about_the_rest(user, risk):
    configure(user, approval="smart", ask_timeout=0.001)
    for line in RISKS[risk]:
        user.sh(line, status=None)
    decision = {"low": "approved", "medium": "expired", "high": "rejected"}[risk]
    assert [(e["arguments"]["command"][2], e["risk"], e["decision"]) for e in calls(user)] == [
        (line, risk, decision) for line in RISKS[risk]]


def test_a_read_asks_if_its_flags_widen_the_box(user):
    user.box("run", "--approval", "smart", "--home", "ls")
    configure(user, approval="smart", ask_timeout=0.001)
    user.box("run", "--timeout", "9", "ls")
    assert "in time" in refused(user, "run", "--home", "ls")


def test_smart_on_files(user):
    create(user, "project", "--approval", "smart")
    user.write("project/.git/HEAD", "kept")
    assert user.box("fs", "read", ".git/HEAD").stdout == "kept"
    assert "high-risk" in refused(user, "fs", "rm", "-r", ".git/")
    with user.write("draft", "words").open() as file:
        caller = user.spawn("box", "fs", "write", "note", stdin=file)
    ask, = questions(user)
    assert "fs.write note [input: words]" in user.box("asks").stdout
    user.box("approve", ask["id"])
    assert caller.wait() == 0 and (user.project / "note").read_text() == "words"


def test_command_lists(user):
    user.write("project/ls", "#!/bin/sh\n", 0o755)
    create(user, "project", "--allow-commands", "ls,sh,env,id", "--deny-commands", "id,tou*")
    for command in ["run", "exec"]:
        for words in [["ls"], ["/bin/ls"], ["sh", "-c", "echo id"]]:
            user.box(command, *words)
        for words in [["id"], ["/usr/bin/id"], ["env", "id"], ["sh", "-c", "ls && touch a"]]:
            assert "deny_commands" in refused(user, command, *words)
        for words in [["pwd"], ["./ls"], ["--allow-commands", "pwd", "pwd"]]:
            assert "allow_commands" in refused(user, command, *words)
    assert "allow_commands" in refused(user, "shell")
    assert "too many" in refused(user, "run", "sh", "-c", "ls;" * 2000)
    assert not (user.project / "a").exists()


def test_flags_cannot_loosen(user):
    user.write(".config/box/profiles/lax.json", '{"approval": "yolo"}')
    configure(user, approval="manual", ask_timeout=0.001, redact=True)
    for flags in [["--approval", "yolo"], ["--profile", "lax"], ["--no-redact"]]:
        assert "only tighten" in refused(user, "run", *flags, "true")
    assert "in time" in refused(user, "run", "--approval", "smart", "true")


@pytest.mark.parametrize("trusted", [False, True])
def test_a_project_file_can_only_tighten(user, trusted):
    create(user)
    user.write("project/box.json", '{"approval": "smart", "allow_commands": ["ls", "id", "su"]}')
    if trusted:
        user.box("trust", "-f")
    user.box("run", "id")
    assert "box.json" in refused(user, "run", "pwd")
    assert "high-risk" in refused(user, "run", "su")
    configure(user, allow_commands=["ls"])
    user.box("run", "ls")
    assert "config.json" in refused(user, "run", "id")
    configure(user, approval="manual", ask_timeout=0.001)
    assert "in time" in refused(user, "run", "ls")


def test_a_running_box_keeps_the_guards_that_it_was_started_with(user):
    start(user, "read x", "--approval", "manual")
    caller = user.spawn("box", "exec", "--ask-timeout", "30", "true")
    ask, = questions(user)
    assert only_box(user)["activity"] == "asking"
    user.box("approve", ask["id"])
    assert caller.wait() == 0


def test_typing_to_a_job_is_a_call_and_only_guards_log_the_text(user):
    create(user)
    job = background(user, "read a; read b; echo $a $b")
    user.box("send", "--job", job, "hush")
    user.box("config", "set", "approval", "smart")
    caller = user.spawn("box", "send", "--job", job, "aloud")
    user.box("approve", questions(user)[0]["id"])
    assert caller.wait() == 0
    assert user.box("logs", "-f", job).stdout == "hush aloud\n"
    log = user.box("events").stdout
    assert "aloud" in log and "hush" not in log


def test_tenant_isolation_and_the_tenants_own_queue(user):
    configure(user, approval="tenant_isolation")
    assert "no tenant" in refused(user, "run", "true")
    other = create(user, "other", "--tenant", "b")
    user.box("run", "--tenant", "a", "true")
    across = ["--tenant", "a", "--allow-read", other]
    assert "not the tenant a's" in refused(user, "run", *across, "ls")
    assert [(e["tenant"], e["decision"]) for e in calls(user, "--tenant", "a")] == [
        ("a", "approved"), ("a", "rejected")]
    caller = user.spawn("box", "run", "--tenant", "a", "--approval", "manual", "true")
    ask, = questions(user, "--tenant", "a")
    user.box("approve", "--tenant", "b", ask["id"], status=1)
    user.box("approve", "--tenant", "a", ask["id"])
    assert caller.wait() == 0


def test_a_call_over_the_rate_limit_is_logged(user):
    configure(user, rate_limit=1)
    assert "only tighten" in refused(user, "run", "--rate-limit", "5", "true")
    user.box("run", "true")
    assert status_of(user, "run", "true")["error"]["kind"] == "rate_limited"
    assert [event["decision"] for event in calls(user)] == ["rejected", "approved", "rejected"]


def test_no_guarded_call_runs_unlogged(user):
    create(user)
    (record_file(user).parent / "logs/events.log").mkdir(parents=True)
    user.box("exec", "true")
    assert "unlogged" in user.box("exec", "--approval", "smart", "true", status=125).stderr


def test_calls_at_once_lose_no_event_as_the_log_turns_over(user):
    start(user, "read x")
    line = json.dumps({"event": "filler", "time": 0, "version": 1}) + "\n"
    with (record_file(user).parent / "logs/events.log").open("a") as log:
        log.write(line * (((1 << 20) - 8000) // len(line)))
    callers = [user.spawn("box", "exec", "true", str(i)) for i in range(24)]
    assert [caller.wait() for caller in callers] == [0] * 24
    kinds = ["call_request", "call_decision", "job"]  # the agent is a job too
    assert [len(calls(user, kind=kind)) for kind in kinds] == [24, 24, 25]


@pytest.mark.parametrize("command, label, downs, status", [
    ("exec", "Approve", 1, 0), ("run", "Reject", 2, 125)])
def test_the_menu_answers_a_call(user, command, label, downs, status):
    if command == "exec":
        create(user)
    terminal = menu(user)
    caller = user.spawn("box", command, "--approval", "manual", "true", "word " * 600, "LAST")
    terminal.expect(f"project asks for {command} true")
    terminal.keys("C-y")
    assert "LAST" not in terminal.expect("Space shows more")
    terminal.keys("Space")
    shown = re.search(r"Lines \d+-(\d+) of (\d+)", terminal.expect(re.compile(r"Lines (?!1-)")))
    if shown[1] != shown[2]:
        terminal.keys("Space")
    terminal.expect("LAST")
    pick(terminal, label, downs)
    assert caller.wait() == status
    gone(terminal, "asks for")


def test_the_menu_answers_the_network_of_a_run(user, internet):
    terminal = menu(user)
    caller = user.spawn("box", "run", "--ask-net", "curl", "-s", "http://api.example.com/")
    terminal.expect("wants to reach api.example.com:80")
    terminal.keys("C-y")
    assert "always" not in terminal.expect("Reject once")
    pick(terminal, "Reject once", 3)
    assert "not approved" in caller.communicate()[1]


@pytest.mark.parametrize("call", [["exec", "true"], ["run", "true"], ["fs", "ls"]])
def test_an_attached_terminal_hears_of_a_waiting_call(user, call):
    terminal = watched(user, "echo mark")
    terminal.expect(b"mark")
    caller = user.spawn("box", call[0], "--approval", "manual", *call[1:])
    terminal.expect(b"\033]9;box: a call in project waits for approval.")
    question, = questions(user)
    assert question["id"].encode() not in terminal.output
    user.box("approve", question["id"])
    assert caller.wait() == 0


def test_a_command_list_that_would_guard_nothing_is_an_error(user):
    for flag in ["--allow-commands", "--deny-commands"]:
        assert "program alone" in user.box("run", flag, "git push", "true", status=125).stderr
    assert "deny_commands" in refused(user, "run", "--deny-commands", "my?tool", "./my tool")
    assert "deny_commands" in refused(user, "run", "--deny-commands", "*", "true")
    configure(user, allow_commands=[])
    assert "is empty" in user.box("run", "true", status=125).stderr
    configure(user, allow_commands=["true"], deny_commands=[])
    user.box("run", "true")


@pytest.mark.parametrize("value, status", [("x" * 16384, 0), ("x" * 16385, 2), ("a\nb", 2)],
                         ids=["longest", "too long", "two lines"])
def test_a_check_refuses_the_secret_that_a_start_would(user, value, status):
    policy = {"secrets": {"KEY": {"value": value, "hosts": ["api.example.com"]}}}
    file = user.write("policy.json", json.dumps(policy))
    for done in [user.box("config", "check", "--policy", file, status=status),
                 user.box("run", "--policy", file, "true", status=status and 125)]:
        assert ("one line" in done.stdout + done.stderr) == bool(status)


def test_wait_tells_how_a_job_ended_after_its_box_has_stopped(user):
    create(user, "project")
    killed, stopped = background(user, "kill -KILL $$"), background(user, "exec sleep 600")
    before = status_of(user, "wait", killed)
    user.box("stop")
    assert status_of(user, "wait", killed) == before and before["signal"] == signal.SIGKILL
    after = status_of(user, "wait", stopped)
    assert after["box_stopped"] and after["signal"] == after["exit_code"] - 128
