"""redact, redact_pii and max_output, wherever a job's output goes."""

import json
import os
import select
import signal
import subprocess

import pytest

from harness import Terminal, boxes, wait_for

R = "[REDACTED]"
BODY = "Zq3vT8mK1xW5nB7cR2dF9gH4jL6pS0yU"
KEY = "sk" + "-" + BODY
VALUE = "made-up-" + "value"  # of no shape
MARKER = "\n[output truncated at {} bytes]\n"


@pytest.fixture(params=["run", "exec"])
def how(request, user):
    boxes.create(user)
    return request.param


def read_until(stream, ending):
    seen = b""
    while not seen.endswith(ending.encode()):
        assert select.select([stream], [], [], 30)[0], seen
        seen += (more := os.read(stream.fileno(), 4096))
        assert more, seen
    return seen.decode()


def stored(user):
    return b"".join(path.read_bytes() for path in user.box_home.rglob("*") if path.is_file())


@pytest.mark.parametrize("flags, key, mail", [
    ([], KEY, "ann@example.com"), (["--redact"], R, "ann@example.com"), (["--redact-pii"], KEY, R)])
def test_each_switch_takes_its_own_from_both_streams(user, how, flags, key, mail):
    done = user.box(how, *flags, "sh", "-c", f"echo {KEY}; printf 'ann@example.com s' >&2; exit 3",
                    status=3)
    assert (done.stdout, done.stderr) == (f"{key}\n", f"{mail} s")


def test_files_keep_the_order_of_the_streams_and_what_the_job_writes_itself(user, how):
    script = f"echo 1; echo {KEY} >&2; echo 3; echo {KEY} >own"
    user.host("sh", "-c", f"box {how} --redact sh -c '{script}' >log 2>&1")
    assert (user.project / "log").read_text() == f"1\n{R}\n3\n"
    assert (user.project / "own").read_text() == f"{KEY}\n"


def test_a_prompt_shows_at_once_and_a_split_key_never(user, how):
    script = f"printf 'Go on? {KEY[:5]}'; read x; echo {KEY[5:]} end"
    job = user.spawn("box", how, "--redact", "sh", "-c", script, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE)
    assert read_until(job.stdout, "? ") == "Go on? "
    assert job.communicate("\n")[0] == f"{R} end\n"


def test_bytes_that_are_no_secret_pass_unchanged(user):
    data = bytes(range(256)) * 8192
    user.write("project/data", data)
    user.host("sh", "-c", "box run --redact --redact-pii cat data | cmp - data")


def test_variables_are_known_by_their_names(user, how):
    done = user.box(how, "--redact", "--env", f"MY_API_KEY={VALUE}", "--env",
                    "KEYBOARD=plain-value", "sh", "-c", "echo x${MY_API_KEY}x $KEYBOARD")
    assert done.stdout == f"x{R}x plain-value\n"


@pytest.mark.parametrize("source", [{"value": VALUE}, {"file": "~/key"},
                                    {"command": ["echo", VALUE]}])
def test_a_secret_is_known_wherever_it_comes_from(user, how, source):
    user.write("key", VALUE + "\n")
    user.write("project/notes", f"it is {VALUE}\n")
    policy = user.write("policy.json", json.dumps(
        {"secrets": {"NAME": {**source, "hosts": ["api.example.com"]}}}), 0o600)
    assert user.box(how, "--policy", policy, "--redact", "cat", "notes").stdout == f"it is {R}\n"
    assert VALUE in user.box(how, "--policy", policy, "cat", "notes").stdout


def test_the_keys_of_the_agents_login_are_known(user):
    user.box("create", "--agent", "claude", user.project)
    user.write(user.box_home / "logins/claude/.credentials.json",
               json.dumps({"claudeAiOauth": {"accessToken": VALUE, "clientId": "plain-value"}}))
    done = user.box("exec", "--redact", "echo", VALUE, "plain-value")
    assert done.stdout == f"{R} plain-value\n"


def test_a_background_job_leaves_no_secret_on_disk(user):
    boxes.create(user)
    script = f"echo $A_TOKEN; printf {KEY[:5]}; read x; printf '{KEY[5:]} s' # {KEY}"
    job = boxes.background(user, script, "--redact", "--env", f"A_TOKEN={VALUE}")
    wait_for(lambda: user.box("logs", job).stdout == f"{R}\n")
    user.box("send", "--job", job, "on")
    user.box("wait", job)
    assert user.box("logs", job).stdout == f"{R}\n{R} s"
    assert boxes.jobs(user)[job]["command"][-1].endswith(f"# {R}")
    assert f"# {R}" in user.box("events").stdout
    assert KEY.encode() not in stored(user) and VALUE.encode() not in stored(user)
    user.box("wait", boxes.background(user, f"echo {KEY}"))
    assert KEY.encode() in stored(user)


def test_a_host_name_in_an_event_is_redacted(user):
    boxes.create(user, "project", "--allow-net", "api.example.com", "--redact")
    user.box("exec", "--env", f"A_TOKEN={VALUE}", "sh", "-c",
             "curl -s http://$A_TOKEN.example.org/", status=None)
    wait_for(lambda: f"{R}.example.org" in user.box("events").stdout)
    assert VALUE.encode() not in stored(user)


def test_the_screen_is_redacted_across_rows_colours_and_its_top(user):
    boxes.create(user)
    user.write("project/text", f"-----BEGIN PRIVATE {'KEY'}-----\n" + f"{BODY * 2}\n" * 40 +
               f"{'界' * 37} {KEY[:9]}\033[1m{KEY[9:]}\033[m\n\033]0;{KEY}\aready\n")
    boxes.start(user, "cat text; read x", "--redact", "--no-snapshot")
    wait_for(lambda: "ready" in user.box("screen").stdout)
    assert user.box("screen").stdout == f"{R}\n{'界' * 37} {R}\nready\n"
    for words in (["screen", "--color"], ["logs"], ["ls", "--json"]):
        assert BODY[-8:] not in user.box(*words).stdout
    user.box("send", "")
    boxes.wait_until_gone(user)
    assert R in user.box("screen").stdout and BODY[-8:].encode() not in stored(user)


def test_on_a_terminal_keys_echo_and_secrets_do_not_show(user, how):
    user.write("project/key", KEY + "\n")
    terminal = Terminal(user)
    terminal.run(f"box {how} --redact --redact-pii --env 'PS1=in> ' bash --norc")
    terminal.expect("\nin>")
    terminal.run("cat key")
    assert BODY not in terminal.expect(f"{R}\nin>")
    terminal.keys("Up")
    terminal.expect(f"{R}\nin> cat key")
    for typed in ("s", "sk"):
        terminal.type(typed[-1])
        terminal.expect(f"in> cat key{typed}")
    terminal.keys("C-u")
    terminal.run("exec printf %s%s la st")
    terminal.expect("last")


def test_max_output_cuts_each_stream_and_lets_the_job_finish(user, how):
    words = [how, "--max-output", "6", "sh", "-c", "seq 500000; echo short >&2; exit 3"]
    done = user.box(*words, status=3)
    assert (done.stdout, done.stderr) == ("1\n2\n3\n" + MARKER.format(6), "short\n")
    result = json.loads(user.box(how, "--json", *words[1:], status=3).stdout)
    assert (result["stdout"], result["truncated"]) == (done.stdout, True)
    assert result["limits_applied"] == {"max_output": 6}
    result = json.loads(user.box(how, "--json", "--max-output", "6", "seq", "3").stdout)
    assert (result["stdout"], result["truncated"]) == ("1\n2\n3\n", False)


def test_max_output_cuts_a_log_and_a_terminal(user):
    boxes.create(user)
    job = boxes.background(user, "seq 500000", "--max-output", "4")
    user.box("wait", job)
    assert user.box("logs", job).stdout == "1\n2\n" + MARKER.format(4)
    assert boxes.jobs(user)[job]["truncated"]
    terminal = Terminal(user)
    terminal.run("box exec --max-output 4 seq 1000")
    terminal.expect("1\n2" + MARKER.format(4) + "host$")


@pytest.mark.parametrize("flags", ["--redact", "--max-output 100"])
def test_a_job_ends_when_its_reader_has_left(user, flags):
    assert user.host("sh", "-c", f"box run {flags} yes | head -1").stdout == "y\n"


def test_a_signal_reaches_a_job_whose_reader_stalls(user):
    job = user.spawn("box", "run", "--redact", "yes", stdout=subprocess.PIPE)
    assert select.select([job.stdout], [], [], 30)[0]
    job.send_signal(signal.SIGTERM)
    assert job.wait(30) == 128 + signal.SIGTERM
