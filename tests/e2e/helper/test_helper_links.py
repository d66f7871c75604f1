"""A link planted in the project never makes set-up touch anything outside the new root."""

import ctypes
import os
import threading

import pytest

from harness.helper import CALLERS, Data, Helper

OPERATIONS = {
    "dir": ["--dir"],
    "file": ["--file", Data("written")],
    "symlink": ["--symlink", "text"],
    "tmpfs": ["--tmpfs"],
    "dev": ["--dev"],
    "proc": ["--proc"],
    "bind of a folder": ["--ro-bind", "/usr"],
    "bind of a file": ["--ro-bind", "/usr/bin/sh"],
    "bind-data": ["--bind-data", Data("written")],
    "chmod": ["--chmod", "0700"],
    "mount-symlink": ["--mount-symlink", "text"],
}
# {outside} is a host folder that is not in the sandbox; {fd} is an inherited descriptor for it.
LINKS = {
    "absolute": "{outside}",
    "relative": "../outside",
    "climbing": "../../../../../../../../..{outside}",
    "through the stage": "../../host{outside}",
    "dangling": "{outside}/missing",
    "to a file": "{outside}/file",
    "magic root": "/proc/self/root{outside}",
    "magic cwd": "/proc/self/cwd/host{outside}",
    "magic descriptor": "/proc/self/fd/{fd}",
}


def snapshot(folder):
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns)
            for path in [folder, *folder.rglob("*")]}


@pytest.fixture
def outside(user):
    folder = user.write("outside/file", "host", 0o666).parent
    # Root's sandbox and the user's could both write here, if only they got there.
    for path in folder, user.project:
        path.chmod(0o777)
    return folder


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("link", LINKS)
def test_a_planted_link_leads_nowhere(user, outside, caller, link):
    helper, fd, before = Helper(user, caller), os.open(outside, os.O_PATH), snapshot(outside)
    (user.project / "link").symlink_to(LINKS[link].format(outside=outside, fd=fd))
    for name, operation in OPERATIONS.items():
        for rest in "", "/", "/.", "/file", "/new", "/deep/er":
            if name != "mount-symlink" or rest not in ("", "/"):
                helper.refuses("--bind", ".", "/w", *operation, f"/w/link{rest}", pass_fds=[fd])
    os.close(fd)
    assert snapshot(outside) == before


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_same_link_works_once_its_folder_is_in_the_sandbox(user, outside, name):
    (user.project / "link").symlink_to(outside)
    last = "file" if name in ("chmod", "mount-symlink") else "new"
    done = Helper(user).sh(f"ls {outside}", "--bind", ".", "/w", "--bind", outside, outside,
                           *OPERATIONS[name], f"/w/link/{last}")
    assert last in done.stdout.split()


def test_a_link_means_the_sandboxs_folder_not_the_hosts(user, outside):
    (user.project / "link").symlink_to(outside)
    done = Helper(user).sh(f"ls {outside}", "--bind", ".", "/w", "--dir", outside,
                           "--dir", "/w/link/new")
    assert done.stdout == "new\n" and os.listdir(outside) == ["file"]


@pytest.mark.parametrize("path", ["/..", "..", "/usr/../..", "/new/../../.."])
def test_dot_dot_stops_at_the_new_root(user, path):
    assert Helper(user).sh("stat -c %a /", "--dir", path, "--chmod", "0711", path).stdout == "711\n"


def test_a_planted_fifo_does_not_block_set_up(user):
    os.mkfifo(user.project / "fifo")
    Helper(user).refuses("--bind", ".", "/w", "--file", Data("x"), "/w/fifo", saying="/w/fifo")


def test_a_folder_swapped_for_a_link_during_set_up_leads_nowhere(user, outside):
    (user.project / "folder").mkdir()
    (user.project / "link").symlink_to(outside)
    names = [os.fsencode(user.project / name) for name in ("folder", "link")]
    libc, stop, before = ctypes.CDLL(None), threading.Event(), snapshot(outside)

    def swap():
        while not stop.is_set():
            libc.renameat2(-100, names[0], -100, names[1], 2)  # AT_FDCWD, RENAME_EXCHANGE

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        results = [Helper(user).sh(":", "--bind", ".", "/w", "--tmpfs", f"/w/folder/{n}/t",
                                   status=None).returncode for n in range(150)]
    finally:
        stop.set()
        swapper.join()
    assert set(results) == {0, 1}
    assert snapshot(outside) == before


@pytest.mark.parametrize("source", ["link", "link/file"])
def test_exact_sources_refuses_a_link_in_a_source(user, outside, source):
    (user.project / "link").symlink_to(outside)
    helper = [user.prefix / "libexec/box/box-helper", "--ro-bind", "/", "/", "--tmpfs", "/mnt"]
    linked = ["--ro-bind-try", user.project / source, "/mnt/x", "test", "-e", "/mnt/x"]
    user.host(*helper, *linked)
    assert "symbolic links" in user.host(*helper, "--exact-sources", *linked, status=1).stderr
    linked[1] = linked[1].resolve()
    user.host(*helper, "--exact-sources", *linked)
