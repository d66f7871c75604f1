"""Inert settings go from a box's config to the host's, and the host's come in."""

import pytest

from harness import boxes, wait_for
from harness.repos import host, inside, repository, setting

URL = "https://example.com/a.git"


@pytest.mark.parametrize("url", [URL, "ssh://git@example.com:2222/a", "git@example.com:a/b.git",
                                 "../other"])
def test_a_plain_remote_and_its_upstream_reach_the_host(user, url):
    repository(user)
    repository(user, "other")
    inside(user, f"git remote add up {url}; git update-ref refs/remotes/up/main HEAD;"
           "git branch -qu up/main")
    assert setting(user, "remote.up.url") == url
    assert host(user, "git rev-parse --abbrev-ref @{u}") == "up/main\n"


@pytest.mark.parametrize("key, value", [
    *(("remote.new.url", url) for url in [
        "ext::sh -c evil", "fd::3", "evil::x", "evil://x", "ssh://-oProxyCommand=evil/a",
        "-oProxyCommand=evil:a", "ssh://a@-evil/a", URL + "\n[core]\npager=evil", "inner.git",
        "../project/inner.git", "link", "/nowhere"]),
    ("remote.origin.url", "https://example.org/a"), ("remote.origin.pushurl", URL),
    ("remote.origin.uploadpack", "evil"), ("remote.origin.fetch", "+refs/heads/*:refs/heads/*"),
    ("branch.main.remote", "inner.git"), ("submodule.a.update", "!evil"),
    ("core.hookspath", "evil"), ("include.path", "../file")])
def test_what_could_run_or_repoint_is_dropped_and_named(user, key, value):
    repository(user)
    host(user, f"git remote add origin {URL}; git init -q --bare inner.git; ln -s /usr link")
    before = (user.project / ".git/config").read_text()
    done = user.box("run", "git", "config", "--", key, value)
    assert "not carried back" in done.stderr and key in done.stderr
    assert (user.project / ".git/config").read_text() == before


def test_renames_and_removals_reach_the_host_and_leave_the_rest_as_it_was(user):
    repository(user)
    config = user.project / ".git/config"
    config.write_text(config.read_text() + "# mine\n[alias]\n  st = status ; short\n")
    config.chmod(0o600)
    before = config.read_text()
    inside(user, f"git remote add a {URL}; git config branch.main.remote a")
    inside(user, "git remote rename a b")
    assert host(user, "git remote") == "b\n" == setting(user, "branch.main.remote") + "\n"
    assert "removed the remote b" in inside(user, "git remote remove b").stderr
    assert (config.read_text(), config.stat().st_mode & 0o777) == (before, 0o600)


def test_a_lasting_box_carries_back_at_once_and_cannot_repoint_in_two_steps(user):
    repository(user)
    boxes.start(user)
    user.box("exec", "git", "remote", "add", "origin", URL)
    wait_for(lambda: setting(user, "remote.origin.fetch"))
    user.box("exec", "git", "remote", "remove", "origin")
    wait_for(lambda: not setting(user, "remote.origin.url"))
    said = user.box("exec", "git", "remote", "add", "origin", "https://example.org/b").stderr
    assert "not carried back" in said + user.box("stop").stderr
    assert setting(user, "remote.origin.url") == ""


def test_a_change_waits_for_the_hosts_lock(user):
    repository(user)
    boxes.start(user)
    lock = user.write("project/.git/config.lock", "")
    user.box("exec", "git", "remote", "add", "origin", URL)
    assert setting(user, "remote.origin.url") == ""
    lock.unlink()
    wait_for(lambda: setting(user, "remote.origin.url") == URL)


def test_the_hosts_changes_reach_a_running_box_and_leave_it_no_way_to_the_hosts_file(user):
    repository(user)
    boxes.start(user)
    for name in "One", "Two":
        host(user, f"git config user.name {name}")
        assert user.box("exec", "git", "config", "user.name").stdout == f"{name}\n"
    user.box("exec", "git", "config", "core.pager", "evil")
    user.box("stop")
    assert setting(user, "core.pager") == ""


def test_where_both_sides_set_a_key_the_hosts_value_stays(user):
    repository(user)
    box = user.spawn("box", "run", "sh", "-ec", f"""touch ready
        until test -e go; do sleep 0.02; done; git remote add a {URL}
        git config remote.b.url {URL}""")
    wait_for((user.project / "ready").exists)
    host(user, "git remote add b https://example.com/mine; touch go")
    said = box.communicate()[1]
    assert setting(user, "remote.a.url") == URL
    assert setting(user, "remote.b.url") == "https://example.com/mine"
    assert "not carried back" in said and "remote.b.url" in said


@pytest.mark.parametrize("damage", [": >$f", "echo [ >>$f", "rm $f; mkfifo $f",
                                    "rm $f; ln -s {home}/other/.git/config $f"])
def test_a_damaged_copy_changes_nothing(user, damage):
    repository(user)
    host(user, f"git remote add origin {URL}")
    host(user, f"git remote add other {URL}", cwd=repository(user, "other"))
    inside(user, "f=.git/config; " + damage.format(home=user.home))
    assert host(user, "git remote") == "origin\n"
