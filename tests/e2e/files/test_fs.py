"""box fs: files as the box sees them."""

import base64
import json
import os
import subprocess

import pytest

from harness import wait_for
from harness.boxes import background, create, jobs, named, status_of

SECRET = "sk-" + "a1B2c3D4" * 5


@pytest.fixture(autouse=True)
def project(user):
    create(user)


def fs(user, *argv, **options):
    return user.box("fs", *argv, **options)


def answer(user, *argv, **options):
    return json.loads(fs(user, "--json", *argv, **options).stdout)


def errno_of(user, *argv, **options):
    status = status_of(user, "fs", *argv, **options)
    assert status["exit_code"] == 1
    return status["error"].get("errno_name")


def names(folder):
    return sorted(set(os.listdir(folder)) - {".box"})


def mode_of(path):
    return path.stat().st_mode & 0o7777


@pytest.mark.parametrize("size", [0, 20 << 20])
def test_bytes_go_in_and_come_out_unchanged(user, size):
    data = os.urandom(size)
    fs(user, "write", "new/folder/f", input=data, text=False)
    assert (user.project / "new/folder/f").read_bytes() == data
    assert fs(user, "read", "new/folder/f", text=False).stdout == data


def test_read_takes_a_range_and_gives_json(user):
    user.write("project/f", b"0123456789\xff")
    assert fs(user, "read", "--offset", "2", "--length", "3", "f").stdout == "234"
    assert fs(user, "read", "--offset", "99", "f").stdout == ""
    assert answer(user, "read", "--length", "2", "f") == {
        "path": "/work/f", "size": 11, "content": "01", "truncated": False}
    assert base64.b64decode(answer(user, "read", "f")["content_base64"]) == b"0123456789\xff"


def test_write_keeps_the_mode_and_goes_through_a_link(user):
    script = user.write("project/run", "old", 0o750)
    (user.project / "link").symlink_to("run")
    with script.open() as reader:
        assert answer(user, "write", "link", input="new")["path"] == "/work/run"
        assert reader.read() == "old"
    assert (script.read_text(), mode_of(script)) == ("new", 0o750)
    fs(user, "write", "--mode", "600", "run", input="")
    assert mode_of(script) == 0o600 and names(user.project) == ["link", "run"]


@pytest.mark.parametrize("path", ["old", "folder/new"])
def test_a_killed_writer_leaves_nothing(user, path):
    old = user.write("project/old", "old")
    writer = user.spawn("box", "fs", "write", path, stdin=subprocess.PIPE)
    writer.stdin.write("x" * (4 << 20))
    writer.stdin.flush()
    assert named(user, "box-fs") and names(user.project) == ["old"]
    writer.kill()
    writer.communicate()
    wait_for(lambda: not named(user, "box-fs"))
    assert (names(user.project), old.read_text()) == (["old"], "old")


def test_input_of_another_length_than_promised_is_not_written(user):
    for text in "ab", "abcd":
        assert errno_of(user, "write", "--length", "3", "f", input=text) == "EINVAL"
    assert names(user.project) == []
    fs(user, "write", "--length", "3", "f", input="abc")


def test_the_policy_decides_and_no_link_leads_out(user):
    private = user.write("private/f", "private")
    (user.project / "out").symlink_to(private.parent)
    assert errno_of(user, "read", "out/f") == "ENOENT"
    fs(user, "write", "out/f", input="changed", status=None)
    assert errno_of(user, "write", "/usr/f", input="") in ("EROFS", "EACCES")
    user.box("stop")
    assert fs(user, "read", "--allow-read", private.parent, "out/f").stdout == "private"
    assert errno_of(user, "write", "out/f", input="changed") == "EROFS"
    user.box("stop")
    fs(user, "write", "--allow-write", private, "out/f", input="in place")
    assert private.read_text() == "in place"


def test_a_denied_file_is_refused_as_such(user):
    secret = user.write("project/.env", "secret")
    assert fs(user, "read", ".env").stdout == "secret"
    user.box("stop")
    assert errno_of(user, "read", "--deny-read", ".env", ".env") == "EACCES"
    assert errno_of(user, "write", ".env", input="") == "EACCES"
    assert errno_of(user, "mv", ".env", "/tmp/env") == "EBUSY"
    assert secret.read_text() == "secret"


def test_paths_start_where_the_caller_is(user):
    user.write("project/sub/f", "below")
    assert fs(user, "read", "f", cwd=user.project / "sub").stdout == "below"
    assert fs(user, "read", "-b", "project", "sub/f", cwd=user.home).stdout == "below"
    assert fs(user, "read", "--cwd", "/work/sub", "f").stdout == "below"
    fs(user, "write", "~/note", input="home")
    assert user.box("exec", "cat", "/box/note").stdout == "home"


def test_it_needs_no_program_of_the_box_and_works_within_limits(user):
    flags = ["--env", "PATH=/nowhere", "--env", "LD_PRELOAD=/work/f", "--memory-mb", "64",
             "--pids", "1"]
    fs(user, "write", *flags, "f", input="x" * (8 << 20))
    assert len(fs(user, "read", *flags, "f").stdout) == 8 << 20


@pytest.mark.parametrize("name", [b"-n", b"a b\n\x1b[2J'$(x)", b"\xff\xfe", b"x" * 255])
def test_any_name_will_do(user, name):
    fs(user, "write", "--", name, input="text")
    assert fs(user, "read", "--", name).stdout == "text"
    entry, = (each for each in answer(user, "ls") if each.get("name") != ".box")
    assert name == (entry["name"].encode() if "name" in entry
                    else base64.b64decode(entry["name_base64"]))
    assert "\x1b" not in fs(user, "ls").stdout
    fs(user, "rm", "--", name)
    assert names(user.project) == []


@pytest.mark.parametrize("path", ["fifo", "/dev/zero", "/dev/stdin"])
def test_what_is_no_file_is_refused_at_once(user, path):
    os.mkfifo(user.project / "fifo")
    assert errno_of(user, "read", path) == "EINVAL"
    assert errno_of(user, "write", path, input="x") == "EINVAL"


def test_ls_and_stat_describe_entries(user):
    os.utime(user.write("project/d/sub/f", "12345", 0o640), (0, 1700000000.25))
    (user.project / "d/loop").symlink_to(".")
    assert answer(user, "stat", "d/sub/f") == {
        "name": "f", "path": "/work/d/sub/f", "type": "file", "size": 5, "mode": "0640",
        "mtime": 1700000000.25, "target": None}
    assert [(each["name"], each["type"], each["target"]) for each in answer(user, "ls", "-r", "d")
            ] == [("loop", "symlink", "."), ("sub", "directory", None), ("sub/f", "file", None)]
    assert [line.split()[-1] for line in fs(user, "ls", "d").stdout.splitlines()] == [".", "sub"]
    fs(user, "mkdir", "--mode", "700", "e/mpty", "d")
    assert answer(user, "ls", "e/mpty") == [] and mode_of(user.project / "e/mpty") == 0o700


def test_mv_replaces_only_when_told_and_crosses_mounts(user):
    user.write("project/d/a", "a", 0o700)
    user.write("project/b", "b")
    assert errno_of(user, "mv", "d/a", "b") == "EEXIST"
    fs(user, "mv", "d", "/tmp/x/d")
    assert names(user.project) == ["b"]
    fs(user, "mv", "-f", "/tmp/x/d/a", "b")
    assert ((user.project / "b").read_text(), mode_of(user.project / "b")) == ("a", 0o700)
    assert errno_of(user, "mv", "-f", "b", user.project / "b") == "EINVAL"
    assert names(user.project) == ["b"]


def test_rm_takes_links_for_themselves_and_spares_the_project(user):
    kept = user.write("project/kept/f", "")
    user.write("project/d/f", "")
    for link in "d/link", "link":
        (user.project / link).symlink_to("/work/kept")
    assert errno_of(user, "rm", "d") == "ENOTEMPTY"
    assert errno_of(user, "rm", "-r", "/work") == "EBUSY"
    assert errno_of(user, "rm", "-r", ".") == "EINVAL"
    fs(user, "rm", "-rf", "d", "link/", "missing")
    assert kept.exists() and names(user.project) == ["kept"]


@pytest.mark.parametrize("argv, name", [
    (["read", "missing"], "ENOENT"), (["read", "."], "EISDIR"), (["stat", "f/x"], "ENOTDIR"),
    (["write", "f"], "EACCES"), (["write", "loop"], "ELOOP"), (["mkdir", "f"], "EEXIST"),
    (["rm", ""], "ENOENT"), (["watch", "missing"], "ENOENT"), (["stat", "x" * 256], "ENAMETOOLONG"),
    (["read", "-v", "/missing:/m", "f"], None)])
def test_a_files_error_has_its_errno(user, argv, name):
    user.write("project/f", "", 0o444)
    (user.project / "loop").symlink_to("loop")
    assert errno_of(user, *argv) == name


@pytest.mark.parametrize("argv", [
    ["cat", "f"], ["read"], ["mv", "a"], ["read", "-r", "f"], ["rm", "--dry-run", "f"],
    ["write", "--mode", "9", "f"], ["read", "--offset", "-1", "f"]])
def test_misuse_is_status_2(user, argv):
    fs(user, *argv, status=2)


def test_reads_are_redacted_in_any_range_and_cut(user):
    user.write("project/f", f"key {SECRET} end\n")
    assert SECRET in fs(user, "read", "f").stdout
    user.box("stop")
    user.box("config", "set", "redact", "true")
    pages = [fs(user, "read", "--offset", str(at), "--length", "8", "f").stdout
             for at in range(0, 32, 8)]
    assert "".join(pages) == "key [REDACTED] end\n"
    user.write(f"project/{SECRET}", "")
    assert SECRET not in fs(user, "ls").stdout + fs(user, "ls", "--json").stdout
    user.write("project/long", "line\n" * 100000)
    cut = answer(user, "read", "--max-output", "100", "long")
    assert cut["truncated"] and cut["content"].startswith("line\n" * 20)
    assert len(cut["content"]) < 200


def test_calls_pass_the_guards(user):
    user.write("project/f", "kept")
    flags = ["--approval", "tenant_isolation"]
    assert status_of(user, "fs", "rm", *flags, "f")["error"]["kind"] == "refused"
    assert fs(user, "read", "--approval", "smart", "f").stdout == "kept"


def test_a_write_waits_for_approval_and_then_has_all_its_input(user):
    text = "line\n" * 100000
    with user.write("input", text).open() as source:
        writer = user.spawn("box", "fs", "write", "--approval", "manual", "f", stdin=source)
    question, = wait_for(lambda: json.loads(user.box("asks", "--json").stdout))
    assert names(user.project) == []
    user.box("approve", question["id"])
    assert writer.wait(60) == 0 and (user.project / "f").read_text() == text


@pytest.fixture
def watch(user):
    watchers = []

    def begin(*argv):
        watcher = user.spawn("timeout", "60", "box", "fs", "watch", *argv)
        watchers.append(watcher)
        assert json.loads(watcher.stdout.readline())["event"] == "ready"
        return watcher

    yield begin
    for watcher in watchers:
        watcher.terminate()
        watcher.wait()


def event(watcher):
    seen = json.loads(watcher.stdout.readline())
    return seen["event"], seen["name"], seen["from"]


def test_watch_follows_a_tree_as_it_changes(user, watch):
    watcher = watch()
    fs(user, "mkdir", "a/b")
    assert [event(watcher), event(watcher)] == [("created", "a", None), ("created", "a/b", None)]
    fs(user, "mv", "a", "c")
    while (seen := event(watcher)) == ("created", "a/b", None):
        pass  # both the look into the new folder and its watch may find it
    assert seen == ("renamed", "c", "/work/a")
    fs(user, "write", "--mode", "600", "c/b/f", input="1")
    assert event(watcher) == ("created", "c/b/f", None)
    fs(user, "write", "c/b/f", input="2")
    assert event(watcher) == ("modified", "c/b/f", None)
    (user.project / "c/b/f").unlink()
    assert event(watcher) == ("deleted", "c/b/f", None)


def test_watch_ends_with_its_folder_its_reader_its_time_or_its_box(user, watch):
    fs(user, "mkdir", "d")
    gone, unread, stopped = watch("d"), watch(), watch()
    unread.stdout.close()
    assert unread.wait() == 0
    fs(user, "rm", "d")
    assert (event(gone), gone.wait()) == (("deleted", ".", None), 0)
    assert errno_of(user, "watch", "--timeout", "0.05") == "ETIMEDOUT"
    user.box("stop")
    assert stopped.wait() == 1 and "stopped" in stopped.stderr.read()


def test_file_calls_are_no_jobs_to_the_user(user, watch):
    watch()
    fs(user, "ls")
    assert background(user, "sleep 600") == "1" and list(jobs(user)) == ["1"]
    events = map(json.loads, user.box("events", "--json").stdout.splitlines())
    assert {each["job"] for each in events if "job" in each} == {1}
