"""Questions about unlisted hosts, rules for a running box, and `box explain HOST`."""

import json
import os
import signal
import subprocess

import pytest

from harness import wait_for
from harness.attach import watched
from harness.boxes import asks, create, named, only_box, questions, record_file, start
from harness.network import ADDRESS

HOST = "api.example.com"
ASKING = ("--ask-net", "--allow-net", ADDRESS)
CURL = ("curl", "-sS", "--fail-with-body")


@pytest.fixture
def place(internet):
    """HOST:PORT of a server whose page says hello."""
    (internet.folder / "index.html").write_text("hello")
    port = internet.serve(lambda port: ["python3", "-m", "http.server", "-b", ADDRESS, port])
    return f"{HOST}:{port}"


def fetch(user, place):
    return user.spawn("box", "exec", *CURL, f"http://{place}/")


def result(client):
    return client.communicate(timeout=30)[0]


def saved(user):
    return json.loads(record_file(user).read_text())["settings"]


def explain(user, *argv, **options):
    return json.loads(user.box("explain", "--json", *argv, **options).stdout)


@pytest.mark.parametrize("command, outcome", [("approve", "hello"), ("reject", "box allow")])
@pytest.mark.parametrize("scope, lasts", [("--once", 0), ("--run", 1), ("--always", 2)])
def test_an_answer_lasts_as_long_as_it_says(user, place, command, outcome, scope, lasts):
    start(user, "read x", *ASKING)
    client = fetch(user, place)
    question, = questions(user)
    assert (question["box"], f"{question['host']}:{question['port']}") == ("project", place)
    assert only_box(user)["activity"] == "asking" and client.poll() is None
    user.box(command, scope, question["id"])
    assert outcome in result(client)
    assert "no question has the id" in user.box(command, question["id"], status=1).stderr
    for later in (1, 2):
        client = fetch(user, place)
        if later > lasts:
            assert questions(user)[0]["id"] != question["id"]
            break
        assert outcome in result(client)
        user.box("stop")
        start(user, "read x", *ASKING)


def test_no_answer_in_time_means_no(user, place):
    start(user, "read x", *ASKING, "--ask-timeout", "0.2")
    assert "is not approved" in result(fetch(user, place))
    wait_for(lambda: "rejected, no answer in time" in user.box("events").stdout)
    assert asks(user) == []


def test_a_throw_away_box_asks_too(user, place):
    client = user.spawn("box", "run", *ASKING, *CURL, f"http://{place}/")
    question, = questions(user)
    assert f"waiting to reach {place};" in client.stderr.readline()
    assert "saves nothing" in user.box("approve", "--always", question["id"], status=1).stderr
    user.box("approve", question["id"])
    assert result(client) == "hello"
    assert not list(user.runtime.glob("box/run-*"))


def test_a_suspended_run_that_floods_still_takes_answers(user, place):
    script = (f"echo; read x; curl -s 'http://other.example.net/[1-450]' >/dev/null;"
              f"curl -s http://{place}/")
    client = user.spawn("box", "run", *ASKING, "--deny-net", "other.example.net",
                        "sh", "-c", script, stdin=subprocess.PIPE)
    client.stdout.readline()
    client.send_signal(signal.SIGSTOP)
    os.write(client.stdin.fileno(), b"\n")
    user.box("approve", questions(user)[0]["id"])
    client.send_signal(signal.SIGCONT)
    assert result(client) == "hello"


def test_connections_share_a_question_and_a_rule_answers_it(user, place):
    start(user, "read x", *ASKING)
    clients = [fetch(user, place) for _ in range(3)]
    other = fetch(user, place.replace("api.", "www."))
    questions(user, count=2)
    user.box("allow", "--run", HOST)
    assert [result(client) for client in clients] == ["hello"] * 3
    user.box("deny", "--run", "*.example.com")
    assert "not approved" in result(other)
    assert "denied by the rule *.example.com" in result(fetch(user, place))
    assert not {"allow_net", "deny_net"} & set(saved(user))


def test_questions_are_capped(user):
    start(user, "read x", "--ask-net")
    user.spawn("box", "exec", "curl", "-sZ", "--parallel-immediate", "http://h[1-32].example.com/")
    questions(user, count=32)
    assert "too many questions wait" in result(fetch(user, HOST))


def test_an_answer_waits_for_a_slow_box(user, place):
    start(user, "read x", *ASKING)
    client = fetch(user, place)
    question, = questions(user)
    supervisor, = named(user, "box-supervisor")
    os.kill(supervisor, signal.SIGSTOP)
    answer = user.spawn("box", "approve", question["id"])
    for _ in range(2):
        assert only_box(user)["activity"] == "not answering"
    os.kill(supervisor, signal.SIGCONT)
    assert answer.wait(30) == 0 and result(client) == "hello"


def test_lifting_a_denial_leaves_the_rest_of_the_network(user):
    create(user)
    user.box("deny", HOST)
    assert explain(user, HOST)["access"] == "denied"
    user.box("allow", HOST)
    assert [explain(user, host)["access"] for host in (HOST, "example.net")] == ["reachable"] * 2


def test_saving_the_first_host_says_that_it_narrows_the_network(user):
    start(user, "read x", "--ask-net")
    fetch(user, HOST)
    assert "listed hosts only" in user.box("approve", "--always", questions(user)[0]["id"]).stderr


@pytest.mark.parametrize("grant", ["--home", "--allow-read={top}", "--volume={top}:/srv:ro"])
def test_a_box_finds_neither_a_control_socket_nor_an_id(user, place, grant):
    start(user, "read x", *ASKING, grant.format(top=user.top))
    client = fetch(user, place)
    question, = questions(user)
    search = ["sh", "-c", 'read id; find "$@" -type s; grep -rlsw -D skip "$id" "$@"',
              "-", user.top]
    outside = user.host(*search, input=question["id"], status=None).stdout
    assert ".sock" in outside and "events.log" in outside
    inside = user.box("exec", *search, "/srv", "/run", "/box", "/work", input=question["id"],
                      status=None)
    assert inside.stdout == ""
    user.box("reject", question["id"])
    assert question["id"] not in "".join(client.communicate(timeout=30))


@pytest.mark.parametrize("before, after", [
    (r"printf 'mark\342\202'", r"printf '\254'"),
    (r"printf '\033]1337;%05000dmark' 0", r"printf '\a'"),
])
def test_the_notification_waits_for_a_gap_in_the_output(user, before, after):
    terminal = watched(user, f"{before}; read x; {after}")
    terminal.expect(b"mark")
    fetch(user, HOST)
    question, = questions(user)
    user.box("send", "go")
    terminal.expect(b"\033]9;box: project wants to reach api.example.com:80.")
    assert b"mark\xe2\x82\xac" in terminal.output or b"mark\a" in terminal.output
    assert question["id"].encode() not in terminal.output


def test_a_box_cannot_sign_a_notification_as_box(user):
    forged = ["9;box: forged", "9; BOX : forged", "777;notify;box;forged", "99;;box: forged"]
    terminal = watched(user, "; ".join(rf"printf '\033]{text}\a'"
                                       for text in [*forged, "9;boxes are packed"]))
    terminal.expect(b"\033]9;boxes are packed\a")
    assert b"forged" not in terminal.output


def test_twenty_commands_that_start_a_box_together_all_have_its_network(user, place):
    create(user, "project", "--allow-net", f"{ADDRESS},{HOST}")
    clients = [fetch(user, place) for _ in range(20)]
    assert [client.communicate(timeout=60) for client in clients] == [("hello", "")] * 20


@pytest.mark.parametrize("flags, access, rule", [
    (["--no-net"], "denied", "--no-net"),
    (["--net"], "reachable", "--net"),
    (["--allow-net", "*.example.com"], "reachable", "--allow-net '*.example.com'"),
    (["--allow-net", f"{HOST}:1"], "denied", f"--allow-net {ADDRESS}"),
    (["--allow-net", HOST, "--deny-net", "*.com"], "denied", "--deny-net '*.com'"),
    (["--ask-net", "--ask-timeout", "0.1"], "asked", "--ask-net"),
    (["--secret", f"KEY@{HOST}"], "reachable", f"--secret KEY@{HOST}"),
])
def test_explain_says_what_a_connection_meets(user, place, flags, access, rule):
    user.env["KEY"] = "made-up-key"
    flags = flags if flags[0] in ("--no-net", "--net") else [*flags, "--allow-net", ADDRESS]
    said = explain(user, *flags, place.upper())
    assert [said[key] for key in ("host", "access", "rule", "layer")] == [
        HOST, access, rule, "flag"]
    assert said["secrets"] == (["KEY"] if "--secret" in flags else [])
    done = user.box("run", *flags, *CURL, f"http://{place}/", status=None)
    assert (done.stdout == "hello") == (access == "reachable")
    assert ("waiting to reach" in done.stderr) == (access == "asked")
    if said["change"].startswith("--"):
        assert explain(user, *flags, *said["change"].split(), place)["access"] != access


def test_explain_follows_the_running_box(user):
    start(user, "read x", "--ask-net")
    assert f"{HOST}:443: asked about" in user.box("explain", HOST).stdout
    user.box("allow", "--run", HOST)
    assert f"--allow-net {HOST} (the running box)" in user.box("explain", HOST).stdout
    user.box("config", "set", "deny_net", HOST)
    assert explain(user, HOST)["access"] == "reachable"
    user.box("stop")
    assert explain(user, HOST)["why"] == f"--deny-net {HOST} (saved settings)"


def test_explain_knows_the_hosts_of_a_sealed_agent(user):
    user.write("bin/claude", "#!/bin/sh\n", 0o755)
    user.env.update(PATH=f"{user.home}/bin:{user.env['PATH']}", ANTHROPIC_API_KEY="made-up-key",
                    ANTHROPIC_BASE_URL=f"https://{HOST}/")
    sealed = ["--sealed", "--agent", "claude"]
    said = explain(user, *sealed, HOST)
    assert (said["access"], said["rule"], said["secrets"]) == (
        "reachable", "--sealed", ["ANTHROPIC_API_KEY"])
    assert explain(user, *sealed, "example.net")["access"] == "asked"
    assert explain(user, *sealed, "--deny-net", HOST, HOST)["secrets"] == []


def test_explain_tells_hosts_from_paths(user):
    user.write("project/example.com", "")
    for path in ["example.com", "./example.net", "src/new.c", "~"]:
        assert "readable" in explain(user, path)
    assert explain(user, "--no-net", "localhost:5432")["change"] == "--host-port 5432"
    opened = explain(user, "--no-net", "--host-port", "5432", "localhost:5432")
    assert opened["access"] == "reachable"
    assert explain(user, "--allow-net", "*", ADDRESS)["access"] == "denied"
    assert "write just example.net" in user.box("explain", "https://example.net/a", status=2).stderr
    assert "name one host" in user.box("explain", "*.example.net", status=2).stderr
