"""What a snapshot covers, in trees of every shape."""

import mmap
import os
import tempfile
import time
from pathlib import Path

import pytest

from harness import as_root
from harness.boxes import changed, create
from harness.host import bind, unbind
from harness.repos import host, repository


@pytest.fixture(autouse=True)
def project(user):
    create(user)


def covered(user, paths, *flags):
    """Those of the files whose change `box diff` sees."""
    for path in paths:
        user.write(f"project/{path}", "one")
    user.box("-p", "true", *flags)
    for path in paths:
        user.write(f"project/{path}", "two")
    return changed(user)


def test_ignored_files_are_covered_and_rebuildable_folders_are_not(user):
    user.write("project/.gitignore", "*\n")
    kept = [".env", ".git/refs/heads/node_modules/x", "build/rules.mk", "target/arm.c"]
    assert covered(user, [*kept, "a/node_modules/x", ".venv/x", "a/__pycache__/x"]) == kept


def test_a_rebuildable_folder_is_never_entered(user):
    folder = user.write("project/node_modules/x", "").parent
    os.utime(folder, (0, 1))
    user.box("snapshot", "create")
    assert folder.stat().st_atime == 0


def test_named_paths_narrow_the_scope_or_bring_a_folder_back(user):
    paths = ["a/x", "b/x", "node_modules/x", "target/CACHEDIR.TAG"]
    flags = ["--snapshot-paths=node_modules", "--snapshot-paths=target"]
    assert covered(user, paths, "--snapshot-paths=a") == ["a/x"]
    assert covered(user, paths, "--snapshot-paths=.", *flags) == paths


def test_a_marker_leaves_out_only_a_folder_that_was_never_covered(user):
    assert covered(user, ["target/CACHEDIR.TAG", "venv/pyvenv.cfg", "env/x"]) == ["env/x"]
    user.box("-p", "rm target/CACHEDIR.TAG; touch target/built env/pyvenv.cfg")
    assert changed(user) == ["env/pyvenv.cfg"]
    assert covered(user, ["env/x"]) == ["env/x"]


def test_a_path_outside_the_project_is_covered_but_not_through_a_link(user):
    file = user.write("data/file", "one")
    user.box("-p", f"echo two > {file}", "--allow-write", file.parent, "--snapshot-paths=~/data")
    assert changed(user) == [str(file)]
    (user.home / "link").symlink_to("data")
    assert "is a link" in user.box("-p", "true", "--snapshot-paths=~/link", status=125).stderr


def test_a_named_path_that_is_not_there_is_reported(user):
    assert "scr does not exist" in user.box("-p", "true", "--snapshot-paths=scr").stderr


def test_a_worktree_is_told_once_that_its_repository_is_not_covered(user):
    host(user, "git worktree add -q ../tree", cwd=repository(user, "main"))
    tree = create(user, "tree")
    assert "not its repository" in user.box("-p", "true", cwd=tree).stderr
    assert "not its repository" not in user.box("-p", "true", cwd=tree).stderr


def test_a_same_size_edit_with_its_mtime_reset_is_seen(user):
    user.write("project/file", "0")
    for digit in "12345":
        user.box("-p", f"touch -r file /tmp/t; printf {digit} 1<> file; touch -r /tmp/t file")
        assert changed(user) == ["file"]


def test_a_write_that_leaves_no_trace_in_a_tmpfs_is_seen(user):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = user.write(Path(folder, "file"), "one")
        time.sleep(0.05)
        user.box("snapshot", "create", cwd=folder)
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 3) as mapped:
            mapped[0] = mapped[1]
        assert changed(user, cwd=folder) == ["file"]


def test_links_are_not_followed_and_fifos_are_not_opened(user):
    outside = user.write("outside/file", "one")
    (user.project / "link").symlink_to(outside.parent)
    os.mkfifo(user.project / "fifo")
    user.box("snapshot", "create")
    outside.write_text("two")
    (user.project / "fifo").unlink()
    assert changed(user) == []


def test_a_tree_deeper_than_any_path_is_covered(user):
    folder = os.open(user.project, os.O_RDONLY)
    for _ in range(100):
        os.mkdir("d" * 100, dir_fd=folder)
        above, folder = folder, os.open("d" * 100, os.O_RDONLY, dir_fd=folder)
        os.close(above)
    file = os.open("file", os.O_WRONLY | os.O_CREAT, dir_fd=folder)
    user.box("snapshot", "create")
    os.write(file, b"new")
    os.close(file)
    os.close(folder)
    assert changed(user) == [("d" * 100 + "/") * 100 + "file"]


def test_locked_files_of_the_users_are_saved_and_stay_locked(user):
    file = user.write("project/locked/file", "mine", 0)
    os.link(file, file.with_name("twin"))
    file.parent.chmod(0)
    assert "cannot be read" not in user.box("-p", "stat -c %a locked").stderr
    assert file.parent.stat().st_mode & 0o777 == 0
    user.box("-p", "chmod 700 locked; rm -r locked")
    user.box("undo", "-f")
    file.parent.chmod(0o700)
    assert file.stat().st_mode & 0o777 == 0
    file.chmod(0o600)
    assert file.read_text() == "mine"


def test_what_only_another_user_can_read_is_named(user):
    file = user.write("project/theirs", "", 0o600)
    with as_root():
        os.chown(file, 0, 0)
    assert "cannot be read: theirs" in user.box("snapshot", "create").stderr


def test_a_mounted_folder_is_covered_unless_it_is_the_kernels_or_the_store(user):
    file = user.write("disk/file", "one")
    mounts = {"disk": file.parent, "proc": "/proc", "store": user.box_home}
    for name, source in mounts.items():
        (user.project / name).mkdir()
        bind(source, user.project / name)
    try:
        assert "cannot be read: proc, store" in user.box("snapshot", "create").stderr
        file.write_text("two")
        assert changed(user) == ["disk/file"]
    finally:
        for name in mounts:
            unbind(user.project / name)


def test_a_tree_that_changes_meanwhile_gives_a_usable_snapshot(user):
    churn = user.spawn("sh", "-c", "while [ ! -e stop ]; do mkdir -p a/b/c; seq 9999 > a/b/c/f; "
                                   "rm -r a; echo > a; rm a; ln -s / a; rm a; done")
    for _ in range(20):
        user.box("snapshot", "create")
        user.box("diff")
    user.write("project/stop", "")
    assert churn.wait(30) == 0


def test_undo_works_from_a_folder_that_was_deleted_and_past_a_broken_policy(user):
    user.write("project/src/file", "mine")
    user.box("-p", "echo '{' > box.json")
    user.host("sh", "-c", "cd src; rm -r ../src; box undo -f file")
    assert (user.project / "src/file").read_text() == "mine"
