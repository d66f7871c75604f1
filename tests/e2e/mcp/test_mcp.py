"""`box mcp`: the protocol, cancelling, ending, and the guards."""

import json
import os
import signal

import pytest

from harness import boxes, wait_for
from harness.boxes import asks
from harness.mcp import Server

TOKEN = "ghp_" + "a1B2" * 9
STUBBORN = "trap '' HUP TERM; setsid sleep 600 & sleep 600"


def sleepers(user, count):
    wait_for(lambda: len(boxes.named(user, "sleep")) == count, f"{count} of sleep")


def test_the_version_is_negotiated_and_the_tools_are_listed(user):
    server = Server(user)
    assert server.greeting["protocolVersion"] == "2025-06-18"
    assert server.greeting["serverInfo"]["version"] in user.box("--version").stdout
    other = server.ask("initialize", protocolVersion="1999-01-01")["result"]
    assert other["protocolVersion"] == "2025-11-25"
    assert server.ask("ping")["result"] == {}
    tools = {tool["name"]: tool for tool in server.ask("tools/list")["result"]["tools"]}
    reads = {name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]}
    assert reads == {"read_file", "list_dir", "view_image", "diff"}
    assert set(tools) - reads == {"exec_command", "write_stdin", "write_file", "apply_patch",
                                  "run_code", "snapshot"}
    assert server.close() == 0


def test_only_a_named_folder_gets_a_new_box(user):
    done = user.box("mcp", status=1)
    assert "has no box" in done.stderr and not done.stdout and not user.boxes()
    user.write("project/here.txt", "")
    assert "here.txt" in Server(user, user.project, cwd="/").call("list_dir")["text"]


def test_a_bad_message_gets_an_error_and_the_server_goes_on(user):
    server = Server(user)
    start = '{"jsonrpc":"2.0","method":"ping",'
    for line, code, number in [
        ("{nonsense", -32700, None),
        (b'{"id":3,"method":"\xff"}', -32700, 3),
        ("[" * 100000, -32700, None),
        ("[" + start + '"id":1}]', -32600, None),
        ("7", -32600, None),
        ('{"id":"a","method":"ping"}', -32600, "a"),
        ('{"jsonrpc":"2.0","id":4}', -32600, 4),
        (start + '"id":null}', -32600, None),
        (start + '"id":1.5}', -32600, None),
        (start + '"id":5,"params":[]}', -32600, 5),
        (start + '"params":{"id":1,"a":"\\u0000"},"id":6}', -32600, 6),
        (start + '"params":{"a":"\\",\\"id\\":1,' + "x" * (17 << 20) + '"},"id":7}', -32600, 7),
        ('{"jsonrpc":"2.0","id":0,"method":"resources/list"}', -32601, 0),
    ]:
        server.write(line)
        answer = server.read()
        assert (answer["error"]["code"], answer["id"]) == (code, number), line[:80]
    for line in "", " \r", '{"jsonrpc":"2.0","id":9,"result":{}}', start + '"params":{}}':
        server.write(line)
    server.cancel(12345)
    assert server.sh("echo alive")["output"] == "alive\n" and not server.early


def test_bad_arguments_are_the_tools_error_and_an_unknown_tool_the_protocols(user):
    server = Server(user)
    assert server.ask("tools/call", name="approve")["error"]["code"] == -32602
    assert server.ask("tools/call", name="diff", arguments=[])["error"]["code"] == -32602
    for arguments, said in [({}, '"cmd" is missing'), ({"cmd": 1}, "must be a string"),
                            ({"cmd": "ls", "allow_net": True}, 'unknown argument "allow_net"'),
                            ({"cmd": "ls", "tty": "yes"}, "true or false"),
                            ({"cmd": "ls", "timeout_ms": -1}, "an integer from 1")]:
        assert said in server.call("exec_command", fails=True, **arguments)["text"]
    assert server.sh("true", workdir=None)["exit_code"] == 0


def test_calls_run_at_once_and_each_gets_its_own_answer(user):
    server = Server(user)
    server.sh("mkfifo /tmp/gate")
    first = server.begin("exec_command", cmd="cat /tmp/gate", yield_time_ms=50000)
    server.write(json.dumps({"jsonrpc": "2.0", "id": first, "method": "ping"}))
    assert "under way" in server.answer(first)["error"]["message"]
    many = [server.begin("exec_command", cmd=f"echo {n}", yield_time_ms=50000) for n in range(60)]
    assert [server.result(each)["output"] for each in many] == [f"{n}\n" for n in range(60)]
    server.sh("echo open >/tmp/gate")
    assert server.result(first)["output"] == "open\n"


def test_a_cancelled_call_leaves_no_process_and_gets_no_answer(user):
    server = Server(user)
    command = server.begin("exec_command", cmd=STUBBORN, yield_time_ms=600000)
    code = server.begin("run_code", language="python", code=f"import os; os.system({STUBBORN!r})")
    sleepers(user, 4)
    server.cancel(command)
    sleepers(user, 2)
    server.cancel(code)
    sleepers(user, 0)
    assert server.call("run_code", language="python", code="'os' in dir()")["text"] == "False\n"
    assert not server.early


@pytest.mark.parametrize("how", ["input", "output", signal.SIGTERM, signal.SIGKILL])
def test_all_that_the_server_started_ends_with_it_and_nothing_else(user, how):
    server = Server(user)
    job = boxes.background(user, "exec cat")
    server.sh("setsid sleep 600 &")
    server.sh("sleep 600", tty=True, yield_time_ms=0)
    server.begin("run_code", language="python", code="import os; os.system('sleep 600')")
    sleepers(user, 3)
    if how in ("input", "output"):
        (server.process.stdin if how == "input" else server.process.stdout).close()
    else:
        server.process.send_signal(how)
    assert server.process.wait(60) == (-how if how == signal.SIGKILL else 0)
    sleepers(user, 0)
    assert boxes.jobs(user)[job]["state"] == "running"


def test_the_box_stays_up_between_calls_and_comes_back_after_a_stop(user):
    server = Server(user, "--idle-timeout", "0", ".")
    for _ in range(2):
        server.sh("test ! -e /tmp/mark && touch /tmp/mark")
        server.sh("test -e /tmp/mark")
        waiting = server.begin("exec_command", cmd="sleep 600", yield_time_ms=600000)
        sleepers(user, 1)
        user.box("stop")
        assert "stopped" in server.result(waiting, fails=True)["text"]
    server.close()
    boxes.wait_until_gone(user)


def test_each_call_passes_the_guards_once(user):
    user.write("project/a.gif", "GIF89a")
    server = Server(user, "--rate-limit", "10", ".")
    calls = [("exec_command", {"cmd": "cat", "keep_stdin": True, "yield_time_ms": 0}),
             ("write_stdin", {"session_id": 1, "chars": "x", "yield_time_ms": 0}),
             ("write_file", {"path": "f", "content": "a\n"}), ("read_file", {"path": "f"}),
             ("apply_patch", {"patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"}),
             ("list_dir", {}), ("view_image", {"path": "a.gif"}), ("snapshot", {}), ("diff", {}),
             ("run_code", {"language": "python", "code": "1"})]
    for tool, arguments in calls:
        server.call(tool, **arguments)
    for tool, arguments in calls:
        assert "rate_limit" in server.call(tool, fails=True, **arguments)["text"], tool


def test_a_call_waits_for_the_user_while_reads_go_on(user):
    server = Server(user, "--approval", "smart", ".")
    for verb, tool, arguments in [
            ("reject", "write_file", {"path": "made", "content": ""}),
            ("reject", "exec_command", {"cmd": "touch made"}),
            (None, "exec_command", {"cmd": "touch made"}),
            (None, "write_file", {"path": "made", "content": ""}),
            ("approve", "exec_command", {"cmd": "touch made"})]:
        waiting = server.begin(tool, **arguments)
        question, = wait_for(lambda: asks(user), "the question")
        assert question["actor"] == "mcp" and "made" not in server.call("list_dir")["text"]
        if verb:
            user.box(verb, "--note", "my reason", question["id"])
            said = server.result(waiting, fails=verb == "reject")["text"]
            assert verb == "approve" or "my reason" in said
        else:
            server.cancel(waiting)
        wait_for(lambda: not asks(user), "the question's end")
    assert (user.project / "made").exists() and not server.early


def test_the_command_lists_hold_for_command_lines_and_code(user):
    server = Server(user, "--deny-commands", "rm,python3", ".")
    server.sh("touch kept")
    assert "deny_commands" in server.sh("ls && rm kept", fails=True)["text"]
    assert "deny_commands" in server.call("run_code", True, language="python", code="1")["text"]
    assert (user.project / "kept").exists()


@pytest.mark.parametrize("redacts", [True, False])
def test_results_are_redacted(user, redacts):
    server = Server(user, *["--redact"] * redacts, ".")
    server.call("write_file", path="key", content=f"a {TOKEN} b\n")
    for result in [server.sh("cat key"), server.sh("head -c 9 key; tail -c +10 key", tty=True),
                   server.call("run_code", language="python", code="open('key').read()"),
                   server.call("read_file", path="key"), server.call("diff")]:
        assert ("a [REDACTED] b" if redacts else TOKEN) in result["text"]
        assert (TOKEN in json.dumps(result)) != redacts


@pytest.mark.parametrize("redacts", [True, False])
def test_a_secret_in_a_command_line_is_redacted_in_the_record_of_the_job(user, redacts):
    server = Server(user, *["--redact"] * redacts, ".")
    server.sh(f"echo a {TOKEN} b >got; sleep 600", yield_time_ms=0)
    sleepers(user, 1)
    assert (user.project / "got").read_text() == f"a {TOKEN} b\n"

    listed = json.dumps(boxes.jobs(user))
    assert ("echo a [REDACTED] b" in listed) == redacts
    assert (TOKEN in listed) != redacts


def test_max_output_holds_for_each_result(user):
    server = Server(user, "--max-output", "100", ".")
    server.sh("seq 1000 | tee f; touch $(seq 100)")
    for result in [server.sh("cat f"), server.call("diff"), server.call("list_dir"),
                   *(server.call("run_code", language="python", code="'x' * 999") for _ in "12")]:
        assert result["text"].index("\n[output truncated at 100 bytes]") == 100
    assert server.call("read_file", path="f")["next_offset"] == 100


def test_a_policy_from_a_descriptor_holds_for_every_start_of_the_box(user):
    value, (source, sink) = "a-made-up-value", os.pipe()
    os.write(sink, json.dumps({"redact": True, "env": {"A": "1"}, "cwd": "/tmp", "secrets": {
        "KEY": {"value": value, "hosts": ["api.example.com"]}}, "allow_net": ["api.example.com"]
    }).encode())
    os.close(sink)
    server = Server(user, "--policy", f"/dev/fd/{source}", ".", pass_fds=[source])
    os.close(source)
    for _ in range(2):
        assert server.sh(f"echo $A $PWD ${{KEY:+set}} {value}")["output"] == \
            "1 /tmp set [REDACTED]\n"
        user.box("stop")


def test_sessions_have_a_cap_and_those_that_have_ended_give_way(user):
    server = Server(user)
    for _ in range(100):
        server.sh("exec sleep 600", yield_time_ms=0)
    assert "100 commands still run" in server.sh("true", fails=True)["text"]
    user.box("kill", min(boxes.jobs(user), key=int))
    wait_for(lambda: server.sh("true", fails=None).get("exit_code") == 0, "room")


def test_a_flood_of_output_holds_up_nothing(user):
    server = Server(user)
    session = server.sh("yes", yield_time_ms=200)["session_id"]
    assert server.sh("echo other")["output"] == "other\n"
    assert len(server.call("write_stdin", session_id=session, kill=True)["output"]) < 66000


LOOK = "env; grep -rs made-up /run/box /box /work; true"


def leaks(server):
    lines = server.sh(LOOK)["output"].splitlines()
    return [line for line in lines if "made-up" in line]


@pytest.fixture
def claude(user):
    """An installed agent with a key, a login, and a key in its settings."""
    user.write("bin/claude", "#!/bin/sh\necho ready; exec sleep 600\n", 0o755)
    user.write(".claude.json", '{"primaryApiKey": "made-up-setting"}')
    user.write(user.box_home / "logins/claude/.credentials.json",
               '{"claudeAiOauth": {"accessToken": "made-up-login"}}')
    user.env.update(PATH=f"{user.home}/bin:{user.env['PATH']}", ANTHROPIC_API_KEY="made-up-key")


@pytest.mark.parametrize("has_run", [False, True])
def test_a_client_gets_no_agents_keys_or_login(user, claude, has_run):
    if has_run:
        user.box("-d", ".")
        assert "whose keys and login" in user.box("mcp", status=1).stderr
        user.box("stop")
    server = Server(user)
    assert not leaks(server)
    assert "without claude" in user.box("-d", ".", status=None).stderr
    user.box("stop")
    server.call("read_file", path="/run/box/login/.credentials.json", fails=True)
    assert not leaks(server)
    user.box("stop")
    user.box("-d", ".")
    assert "running for claude" in server.sh(LOOK, fails=True)["text"]


def test_a_client_gets_nothing_that_agents_left_in_the_box(user, claude):
    left = [".claude/own", ".codex/config.toml", ".gemini/.env", ".config/opencode/opencode.json",
            ".local/share/opencode/log", ".local/state/box/settings/pi/models.json", "sessions/a"]
    user.box("-d", ".")
    user.box("exec", "sh", "-c", 'cd; echo kept >.config-of-mine; for f; do mkdir -p "${f%/*}"; '
             'echo made-up >"$f"; done', "-", *left)
    user.box("stop")
    server = Server(user)
    assert not leaks(server)
    assert server.sh("cd; echo more | tee .config/new; cat .config-*")["output"] == "more\nkept\n"
    server.sh("cd; for f in .claude .config .local/state .local; do mv $f $f.moved; done; true")
    user.box("stop")
    assert not leaks(server)
    server.close()
    user.box("stop")
    boxes.start(user)
    assert "settings in sight" in user.box("mcp", status=1).stderr
    seen = Server(user, "--agent", "shell").sh(LOOK)["output"]
    assert all(f"/box/{name}:made-up" in seen for name in left)


@pytest.mark.parametrize("folder", ["/box", "/box/.config"])
def test_a_client_gains_nothing_by_closing_a_folder_for_the_next_start(user, claude, folder):
    user.box("-d", ".")
    user.box("exec", "mkdir", "-p", "/box/.config/opencode")
    user.box("stop")
    server = Server(user)
    server.sh(f"chmod 0 {folder}")
    user.box("stop")
    assert "is closed" in server.sh(f"chmod 700 {folder}; {LOOK}", fails=True)["text"]


def test_a_client_shares_the_box_of_an_agent_that_is_named(user, claude):
    user.box("-d", ".")
    seen = Server(user, "--agent", "claude").sh(LOOK)["output"]
    assert all(f"made-up-{kind}" in seen for kind in ("key", "login", "setting"))


@pytest.mark.parametrize("flags", [[], ["--no-net"], ["--allow-net=example.com"]])
def test_the_tools_have_the_hosts_network_unless_it_is_narrowed(user, flags):
    inside = Server(user, *flags, ".").sh("readlink /proc/self/ns/net")["output"].strip()
    assert (inside == os.readlink("/proc/self/ns/net")) == (not flags)
