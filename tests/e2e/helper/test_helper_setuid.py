"""Installed setuid, the helper gives an ordinary user a sandbox and nothing else."""

import json
import os
from pathlib import Path

import pytest

from harness import GID, UID, as_root, wait_for
from harness.helper import BASE, Data, Helper

AS_USER = ["setpriv", f"--reuid={UID}", f"--regid={GID}", "--clear-groups"]


@pytest.fixture
def helper(user):
    return Helper(user, "setuid")


@pytest.fixture
def vault(user):
    """Root's folder, with one closed folder and one closed file in it."""
    with as_root():
        folder = user.write("vault/closed/file", "secret").parents[1]
        user.write("vault/file", "secret", 0o660)
        (folder / "closed").chmod(0o770)
    return folder


def test_the_command_is_only_the_caller(helper):
    done = helper.sh("grep -E '^(Uid|Gid|Cap|NoNew)' /proc/self/status; cd /proc/self;"
                     "cat uid_map gid_map setgroups")
    lines = [line.split() for line in done.stdout.splitlines()]
    uid, gid = str(UID), str(GID)
    assert lines[:2] == [["Uid:", *[uid] * 4], ["Gid:", *[gid] * 4]]
    assert [line[1] for line in lines[2:8]] == ["0" * 16] * 5 + ["1"]
    assert lines[8:] == [[uid, uid, "1"], [gid, gid, "1"], ["deny"]]


@pytest.mark.parametrize("flags, script", [
    (["--ro-bind", "closed/file", "/f"], "cat /f"),
    (["--ro-bind", "file", "/f"], "cat /f"),
    (["--bind", ".", "/v"], "cat /v/closed/file"),
    (["--bind", ".", "/v"], "touch /v/new"),
    (["--bind", ".", "/v", "--dir", "/v/new"], ":"),
    (["--bind", ".", "/v", "--symlink", "x", "/v/new"], ":"),
    (["--bind", ".", "/v", "--file", Data("x"), "/v/file"], ":"),
    (["--bind", ".", "/v", "--chmod", "0666", "/v/file"], ":"),
    (["--bind", ".", "/v", "--chdir", "/v/closed"], ":"),
])
def test_it_reaches_only_what_the_user_can(helper, vault, flags, script):
    done = helper.sh(script, *flags, cwd=vault, status=1)
    assert "Permission denied" in done.stderr or "not permitted" in done.stderr
    with as_root():
        for path in [vault, *vault.rglob("*")]:
            os.chown(path, UID, GID)
    helper.sh(script, *flags, cwd=vault)


def test_set_up_overrides_not_even_the_users_own_modes(user, helper):
    file = user.write("closed/file", "")
    file.parent.chmod(0)
    helper.refuses("--bind", file, "/f", saying="Permission denied")
    Helper(user).sh(":", "--bind", file, "/f")


@pytest.mark.parametrize("flags", [
    ["--uid", "0"], ["--gid", "0"], ["--tmp-overlay", "/o"], ["--ro-overlay", "/o"],
    ["--overlay", "upper", "work", "/o"]], ids=lambda flags: flags[0])
def test_some_options_are_refused(user, helper, flags):
    for name in "a", "b", "upper", "work":
        (user.project / name).mkdir()
    layers = ["--overlay-src", "a", "--overlay-src", "b"] if "overlay" in flags[0] else []
    helper.refuses(*layers, *flags, saying=f"{flags[0]} is not available")
    Helper(user).sh(":", *layers, *flags)


def test_the_command_cannot_nest_user_namespaces(user, helper):
    helper.sh("unshare -U true", status=1)
    Helper(user).sh("unshare -U true")


def can_trace(user, pid):
    """Opening a process's memory takes the same permission as tracing it."""
    return user.host("sh", "-c", f": </proc/{pid}/mem", status=None).returncode == 0


def can_join(user, pid):
    """Root hands over the namespace, so that setns itself has to refuse."""
    with as_root():
        fd = os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
    done = user.host("nsenter", "--preserve-credentials", f"--user=/proc/self/fd/{fd}", "true",
                     pass_fds=[fd], status=None)
    os.close(fd)
    return done.returncode == 0


@pytest.mark.parametrize("caller", ["user", "setuid"])
def test_only_without_setuid_can_the_caller_trace_or_join(user, caller):
    reader, writer = os.pipe()
    box = Helper(user, caller).spawn(*BASE, "--as-pid-1", "--json-status-fd", "2", "--file", reader,
                                     "/f", "sh", "-c", "echo; exec cat", pass_fds=[reader],
                                     stdin=-1)
    child, allowed = json.loads(box.stderr.readline())["child-pid"], caller == "user"
    # Set-up holds its capabilities while it waits for the data.
    assert can_trace(user, box.pid) == allowed
    assert [can_trace(user, child), can_join(user, child)] == [allowed] * 2
    os.close(reader)
    os.close(writer)
    box.stdout.readline()
    assert [can_trace(user, child), can_join(user, child)] == [allowed] * 2
    box.communicate()


def test_root_is_gone_before_the_arguments_are_read(user, helper):
    box = helper.spawn("--args", "0", *BASE, "true", stdin=-1)
    process = Path(f"/proc/{box.pid}")
    with as_root():
        wait_for(lambda: (process / "syscall").read_text().split()[1:2] == ["0x0"]
                 and "pipe" in (process / "wchan").read_text())
        assert f"Uid:\t{UID}\t{UID}\t{UID}\t{UID}\n" in (process / "status").read_text()
        assert os.readlink(process / "ns/user") != os.readlink("/proc/self/ns/user")
    assert not can_trace(user, box.pid)
    box.communicate()
    assert box.returncode == 0


@pytest.mark.parametrize("owner, mode", [((1, GID), 0o4750), ((0, 1), 0o2755)])
def test_another_owner_or_setgid_is_refused(helper, owner, mode):
    with as_root():
        os.chown(helper.program, *owner)
        helper.program.chmod(mode)
    helper.refuses(saying="install it again")


@pytest.fixture
def restricted(user):
    """A command prefix that enters a user namespace of the test's own, as its root.

    It allows each uid one nested namespace, and the ordinary user's is taken."""
    with as_root():
        holder = user.spawn("unshare", "--user", "sh", "-c", "echo; exec cat", stdin=-1)
        holder.stdout.readline()
        for name in "uid_map", "gid_map":
            Path(f"/proc/{holder.pid}/{name}").write_text("0 0 65536")
        enter = ["nsenter", f"--user=/proc/{holder.pid}/ns/user"]
        user.host(*enter, "sh", "-c", "echo 1 >/proc/sys/user/max_user_namespaces")
        taker = user.spawn(*enter, *AS_USER, "unshare", "--user", "sh", "-c", "echo; exec cat",
                           stdin=-1)
        assert taker.stdout.readline() == "\n"
    yield enter
    for process in taker, holder:
        process.communicate()


def test_it_works_where_the_user_has_no_user_namespaces(user, helper, restricted):
    plain, via = Helper(user), [*restricted, *AS_USER]
    with as_root():
        plain.refuses(via=via, saying="user namespaces are unavailable")
        plain.refuses("--unshare-all", via=via, saying=": No space left on device")
        assert helper.sh("id -u", "--unshare-user", "--unshare-all", via=via).stdout == f"{UID}\n"


def test_root_goes_without_a_user_namespace_only_if_it_asked_to_try(user, restricted):
    helper = Helper(user, "root")
    with as_root():
        user.host(*restricted, "sh", "-c", "echo 0 >/proc/sys/user/max_user_namespaces")
    helper.sh(":", "--unshare-user-try", via=restricted)
    helper.refuses("--unshare-user", via=restricted, saying="user namespaces are unavailable")
