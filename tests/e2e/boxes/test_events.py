"""`box events`: what it keeps, and that neither the log nor the supervisor drowns."""

import json

from harness import wait_for
from harness.boxes import background, create, events, only_box, record_file, start
from harness.network import ADDRESS

PART = 1 << 20


def test_starts_jobs_connections_refusals_and_decisions_are_kept_in_order(user, internet):
    port = internet.serve(lambda port: ["python3", "-m", "http.server", "-b", ADDRESS, port])
    create(user, "project", "--ask-net", "--ask-timeout", "0.1",
           "--allow-net", f"{ADDRESS},api.example.com")
    start(user, "read x")
    user.box("exec", "curl", "-s", f"http://api.example.com:{port}/", "http://other.example.net/")
    user.box("deny", "api.example.com")
    wait_for(lambda: events(user, "rule"))
    user.box("stop")
    kinds = [event["event"] for event in events(user)]
    assert [kind for kind in kinds if kind not in ("job", "exit")] == [
        "start", "call_request", "call_decision", "connection", "ask", "decision",
        "refused", "rule", "stop"]
    assert any(event.get("command", [""])[0] == "curl" for event in events(user))
    assert f"connection     api.example.com:{port}, http" in user.box("events").stdout


def test_follow_goes_on_across_starts_and_escapes_what_it_prints(user):
    create(user)
    follower = user.spawn("box", "events", "-f")
    for word in ["first", "second"]:
        user.box("exec", "true", f"\033[2J{word}")
        user.box("stop", status=None)
        assert rf"\x1b[2J{word}" in next(line for line in follower.stdout if word in line)


def test_the_log_is_capped(user):
    create(user)
    user.box("exec", "true")
    user.box("stop", status=None)
    logs = record_file(user).parent / "logs"
    line = json.dumps({"event": "filler", "time": 0, "version": 1}) + "\n"
    user.write(logs / "events.old", line.replace("filler", "oldest"))
    user.write(logs / "events.log", line * (PART // len(line)))
    user.box("exec", "true", *["x" * 100_000] * 12)
    user.box("stop", status=None)
    assert (logs / "events.old").stat().st_size <= PART
    assert (logs / "events.log").stat().st_size < 4096
    found = events(user)
    assert found[0]["event"] == "filler" and found[-1]["event"] == "stop"
    assert [event["command"][0] for event in events(user, "job") if event["truncated"]] == ["true"]


def test_a_flood_of_refusals_is_counted_and_holds_nothing_up(user, internet):
    port = internet.serve(lambda port: ["python3", "-m", "http.server", "-b", ADDRESS, port])
    start(user, "read x", "--allow-net", ADDRESS)
    flood = background(user, "while :; do curl -s 'http://h[1-999].example.com/'; done >/dev/null")
    wait_for(lambda: events(user, "skipped"))
    wait_for(lambda: only_box(user)["activity"] != "not answering")
    user.box("allow", "--run", "api.example.com")
    user.box("exec", "curl", "-sf", f"http://api.example.com:{port}/")
    user.box("kill", flood)
    assert [event["host"] for event in events(user, "connection")] == ["api.example.com"]
    refused = events(user, "refused")
    assert len(refused) <= 500 + 10 * (refused[-1]["time"] - refused[0]["time"] + 2)
    assert '"refused" events came too fast' in user.box("events").stdout
