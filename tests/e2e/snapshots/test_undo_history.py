"""Undo over several starts and restores: older states stay, and box shows the way to them."""

import re
import shlex

import pytest

from harness import Terminal
from harness.boxes import create
from harness.repos import host
from harness.stores import exported, ids, take
from harness.trees import picture


@pytest.fixture
def wrecked(user):
    """Snapshot 1 has the source. An agent deleted it, and two more have started since."""
    create(user)
    host(user, "mkdir .git 'my src'; echo mine >'my src/main'; echo old >.git/index")
    for prompt in "rm -r 'my src'", "echo new >.git/index", "true":
        user.box("-p", prompt)


@pytest.mark.parametrize("words", [[], ["-f"], ["-f", "my src"], ["-b", "project"]])
def test_undo_after_another_start_names_the_way_further_back(user, wrecked, words):
    said = user.box("undo", *words, status=None).stderr
    assert "snapshot 1 (start" in said
    user.box(*shlex.split(re.search(r"`box (snapshot restore .*?)`", said).group(1)), "-f")
    assert (user.project / "my src/main").read_text() == "mine\n"


def test_changes_in_git_alone_do_not_hide_the_way_back(user, wrecked):
    host(user, "echo newer >.git/index")
    assert "`box snapshot restore 1`" in user.box("undo", "--dry-run").stderr
    terminal = Terminal(user)
    terminal.run("box diff")
    terminal.expect("has an earlier state")
    host(user, "touch work")
    assert "earlier state" not in user.box("undo", "--dry-run").stderr


def test_a_restore_past_the_point_says_where_the_point_is(user, wrecked):
    assert "still start from snapshot 3" in user.box("snapshot", "restore", "-f", "1").stderr
    assert "still start" not in user.box("undo", "-f").stderr


def test_a_number_in_place_of_a_path_gets_the_right_command(user, wrecked):
    assert "`box snapshot restore 1`" in user.box("undo", "1", status=1).stderr


@pytest.mark.parametrize("flag", ["--snapshot", "--restore"])
def test_many_runs_that_change_nothing_push_out_no_state(user, flag):
    for text in "first", "second":
        user.write("project/file", text)
        user.sh("rm file", "--snapshot")
    for _ in range(25):
        user.sh("true", flag)
    assert exported(user, 2) == {"file": b"second"}
    assert len(ids(user)) <= 23


def test_build_output_that_was_taken_back_is_not_covered_from_then_on(user):
    build = "mkdir target; touch target/CACHEDIR.TAG"
    user.write("project/file", "mine")
    user.sh(build, "--restore")
    host(user, build)
    assert set(exported(user, take(user))) == {"file"}


def test_source_that_an_undo_brought_back_cannot_be_hidden_by_a_marker(user):
    user.write("project/env/main", "mine")
    user.sh("rm -r env", "--snapshot")
    user.box("undo", "-f")
    user.sh("touch env/pyvenv.cfg")
    assert "env/main" in exported(user, take(user))


# Runs a command for which openat answers O_TMPFILE as NFS does.
WITHOUT_TMPFILE = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, ERRNO, MASKED_EQ = 0x7fff0000, 0x50000, 7
class Test(ctypes.Structure):
    _fields_ = [("arg", ctypes.c_uint), ("op", ctypes.c_int),
                ("mask", ctypes.c_uint64), ("value", ctypes.c_uint64)]
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
assert seccomp.seccomp_rule_add_array(
    rules, ERRNO | errno.EOPNOTSUPP, seccomp.seccomp_syscall_resolve_name(b"openat"), 1,
    ctypes.byref(Test(2, MASKED_EQ, os.O_TMPFILE, os.O_TMPFILE))) == 0
assert seccomp.seccomp_load(rules) == 0
try:
    os.open(".", os.O_TMPFILE | os.O_WRONLY)
except OSError:
    os.execvp(sys.argv[1], sys.argv[1:])
sys.exit("O_TMPFILE still works")
"""


def test_undo_and_export_work_without_unnamed_files(user):
    def box(*words):
        user.host("python3", "-c", WITHOUT_TMPFILE, "box", *words)

    outside = user.write("outside", "the user's")
    host(user, "echo a >edited; echo b >linked; seq 300000 >large; chmod 400 large; ln -s a link")
    before = picture(user.project)
    box("snapshot", "create")
    host(user, f"echo x >edited; ln -sf {outside} linked; rm -f large link; touch new")
    box("undo", "-f")
    assert picture(user.project) == before and outside.read_text() == "the user's"
    box("snapshot", "export", "1", user.home / "state.tar")
    box("snapshot", "import", user.home / "state.tar")
    assert exported(user, 3) == exported(user, 1)


def test_a_planted_box_folder_does_not_hide_the_snapshots_above_it(user):
    main = user.write("project/src/main", "mine")
    user.sh("echo evil >src/main; mkdir src/.box; echo 0123456789abcdef >src/.box/id", "--snapshot")
    user.box("undo", "-f", cwd=main.parent)
    assert main.read_text() == "mine"
