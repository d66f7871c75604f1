"""Questions and refusals in the menu."""

import json
import re

import pytest

from harness import wait_for
from harness.boxes import events
from harness.menu import gone, make, menu, pick, row

PLACE = "api.example.com:80"


def knock(user, host="api.example.com", box="project"):
    return user.spawn("box", "exec", "-b", box, "curl", "-s", f"http://{host}/")


def waiting(user):
    return {ask["host"]: ask["id"] for ask in json.loads(user.box("asks", "--json").stdout)}


@pytest.mark.parametrize("downs, label, decision, scope", [
    (1, "Approve once", "approved", "once"),
    (2, "Approve for this run", "approved", "for this run"),
    (3, "Approve always", "approved", "always"),
    (4, "Reject once", "rejected", "once"),
    (6, "Reject always", "rejected", "always"),
])
def test_a_question_shows_and_takes_each_answer(user, internet, downs, label, decision, scope):
    make(user, "project", "--ask-net", script="read x")
    terminal = menu(user)
    knock(user)
    assert row("project", "asking").search(terminal.expect(f"project wants to reach {PLACE}"))
    terminal.keys("C-y")
    pick(terminal, label, downs)
    terminal.expect(f"{decision} {PLACE} for project, {scope}")
    gone(terminal, "wants to reach")
    assert [(e["decision"], e["reason"]) for e in events(user, "decision")] == [(decision, scope)]


def test_no_stray_key_answers(user, internet):
    make(user, "project", "--ask-net", script="read x")
    knock(user)
    terminal = menu(user)
    terminal.expect("wants to reach")
    terminal.type("yao1\x15\x19")
    terminal.expect("Enter pick")
    terminal.type("yes always\033[200~\033[B\r\033[201~\r")
    gone(terminal, "Decide later")
    terminal.type("\x19\033[B\r")
    terminal.expect(re.compile(r"▌ Approve once.*Enter pick", re.S))
    assert waiting(user) and not events(user, "decision")
    terminal.keys("Enter")
    terminal.expect("approved")


def test_the_open_question_never_becomes_another(user, internet):
    make(user, "project", "--ask-net", script="read x")
    knock(user)
    terminal = menu(user)
    terminal.expect("wants to reach")
    terminal.keys("C-y", "Down")
    knock(user, "www.example.com")
    terminal.expect("1 more")
    user.box("reject", waiting(user)["api.example.com"])
    assert f"│ {PLACE}" in terminal.expect("This question no longer waits")
    terminal.keys("Enter")
    gone(terminal, "no longer waits")
    assert list(waiting(user)) == ["www.example.com"]


def test_a_box_cannot_draw_a_question(user):
    text = f"project wants to reach {PLACE}   ^Y answer"
    make(user, "project", "--ask-net",
         script=rf"printf '\033]2;{text}\a\033[H\033[A\r\033[1;7;33m{text}\a'; read x")
    terminal = menu(user)
    screen = terminal.expect(f"│ {text}")
    assert all(line[0] in "│╭" for line in screen.splitlines() if "wants to reach" in line)
    assert "asking" not in screen
    terminal.keys("C-y")
    terminal.expect("No box is waiting for an answer")


def test_a_small_window_shows_the_end_of_a_long_host(user):
    make(user, "project", "--ask-net", script="read x")
    knock(user, "www.example.com." + "padding." * 28 + "example.net")
    wait_for(lambda: waiting(user))
    terminal = menu(user, columns=40, rows=10)
    terminal.expect(re.compile(r"project: ….*example\.net:80 +\^Y"))
    terminal.keys("C-y")
    terminal.expect(re.compile(r"│ ….*example\.net:80.*Decide later", re.S))


def test_a_refused_host_shows_and_can_be_allowed(user, internet):
    make(user, "project", "--allow-net", "example.org", script="read x")
    make(user, "other", script="read x")
    for host in ["api.example.com", "api.example.com:81", "www.example.com", "api.example.com"]:
        knock(user, host).wait(30)
    terminal = menu(user)
    terminal.expect(f"Refused  {PLACE}  www.example.com:80  api.example.com:81 ")
    terminal.keys("C-e")
    pick(terminal, "www.example.com:80", 1)
    terminal.expect("is not on the allow list")
    pick(terminal, "Allow always", 2)
    terminal.expect("allowed www.example.com:80, and saved")
    terminal.expect(f"Refused  {PLACE}  api.example.com:81 ")
    assert "www.example.com:80" in user.box("config").stdout
    terminal.type("other")
    gone(terminal, "Refused")
