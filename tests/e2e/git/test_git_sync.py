"""A box has a git folder of its own, and it still feels like one repository."""

import os
import signal

import pytest

from harness import boxes, wait_for
from harness.repos import host, inside, reachable, refs, repository

WAIT = "until test -e go; do sleep 0.02; done\n"
CONFLICT = """git checkout -qb topic; echo topic >file; git commit -qam topic
    git checkout -q main; echo main >file; git commit -qam main
    """


@pytest.fixture(params=["run", "exec"])
def in_box(request, user):
    """Runs a script in a throw-away box, or in a project's box that stays up."""
    repository(user)
    if request.param == "exec":
        boxes.start(user)
    return lambda script, **options: user.box(request.param, "sh", "-ec", script, **options)


def test_all_that_a_command_did_is_on_the_host_when_it_returns(user, in_box):
    in_box("""git switch -qc topic; echo two >file; git commit -qam second; git tag -am note v1
        echo stashed >file; git stash push -qm kept; echo staged >new; git add new
        touch later; git add -N later; git notes add -m remark""")
    assert host(user, "git log --format=%s%d") == "second (HEAD -> topic, tag: v1)\nfirst (main)\n"
    assert host(user, "git status --porcelain") == " A later\nA  new\n"
    assert host(user, "git stash list; git notes show") == "stash@{0}: On topic: kept\nremark\n"
    assert host(user, "git diff-files --name-only; git fsck --no-dangling 2>&1") == "later\n"
    assert host(user, "git rev-parse --abbrev-ref @{-1}") == "main\n"


def test_all_that_the_host_did_is_in_the_box_when_a_command_starts(user, in_box):
    host(user, """git switch -qc topic; echo two >file; git commit -qam second; git tag v1
        echo stashed >file; git stash push -qm kept; echo staged >new; git add new; git gc -q""")
    look = "git log --format=%s%d; git status --porcelain; git stash list"
    assert in_box(look).stdout == host(user, look)


def test_a_running_agent_and_the_host_see_each_others_commits(user):
    repository(user)
    boxes.start(user, WAIT + """git commit -q --allow-empty -m agent
        until git log -1 --format=%s | grep -q host; do sleep 0.02; done; touch seen; sleep 600""")
    (user.project / "go").touch()
    wait_for(lambda: "agent" in reachable(user))
    host(user, "git commit -q --allow-empty -m host")
    wait_for((user.project / "seen").exists)


@pytest.mark.parametrize("script, name", [
    ("git branch -qD topic", "deleted refs/heads/topic"),
    ("git branch -qf topic main", "rewound refs/heads/topic"),
    ("git branch -qD topic; git branch topic/below", "deleted refs/heads/topic")])
def test_what_a_box_deletes_or_rewinds_is_kept_and_named(user, in_box, script, name):
    host(user, "git switch -qc topic; git commit -q --allow-empty -m mine; git switch -q main")
    assert name in in_box(script).stderr
    host(user, "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert "mine" in host(user, "git log --format=%s --glob=refs/box")
    assert "mine" not in host(user, "git log --format=%s --branches")


def test_a_dropped_stash_a_moved_tag_and_a_dropped_commit_are_kept(user, in_box):
    host(user, "git tag -am old v1; for n in 1 2 3; do echo $n >file; git stash push -qm $n; done")
    old = refs(user)["refs/tags/v1"], host(user, "git rev-parse stash@{1}").strip()
    said = in_box("""git stash drop -q stash@{1}; git tag -f v1 >/dev/null
        git commit -q --allow-empty -m dropped; git reset -q --hard HEAD~""").stderr
    assert host(user, "git stash list --format=%gs").split("\n") == ["On main: 3", "On main: 1", ""]
    assert set(old) <= set(refs(user, "refs/box").values()) and "dropped" in reachable(user)
    assert "refs/tags/v1" in said and "a stash" in said


def test_when_both_sides_commit_at_once_the_hosts_stays_and_the_boxs_is_kept(user):
    repository(user)
    boxes.start(user, WAIT + "echo a >a; git add a; git commit -qm agent; touch done; sleep 600")
    watcher, = boxes.named(user, "box-git")
    os.kill(watcher, signal.SIGSTOP)
    host(user, "echo b >b; git add b; git commit -qm host; touch go")
    wait_for((user.project / "done").exists)
    os.kill(watcher, signal.SIGCONT)

    done = user.box("exec", "sh", "-c", "git log --format=%s; git status --porcelain -uno")
    assert done.stdout == "host\nfirst\nA  a\n"
    assert "both the host and the box have changed refs/heads/main" in done.stderr
    assert host(user, "git log --format=%s; git status --porcelain -uno") == done.stdout
    assert "agent" in reachable(user)


@pytest.mark.parametrize("begin, finish, what", [
    ("git merge topic", "git commit -q --no-edit", "a merge"),
    ("git rebase topic", "GIT_EDITOR=true git rebase --continue", "a rebase"),
    ("git cherry-pick topic", "GIT_EDITOR=true git cherry-pick --continue", "a cherry-pick")])
@pytest.mark.parametrize("where", ["box", "host"])
def test_what_is_unfinished_survives_a_restart_and_either_side_can_finish(
        user, in_box, begin, finish, what, where):
    host(user, CONFLICT)
    assert f"{what} is unfinished in {user.project}" in in_box(begin, status=1).stderr
    user.box("stop", status=None)
    assert host(user, "git status --porcelain") == "UU file\n"

    script = f"echo both >file; git add file; {finish}"
    in_box(script) if where == "box" else host(user, script)
    for status in host(user, "git status"), in_box("git status").stdout:
        assert status == "On branch main\nnothing to commit, working tree clean\n"
    assert host(user, "git show main:file") == "both\n"


def test_a_rebase_reaches_the_host_without_what_would_run_there(user):
    repository(user)
    host(user, CONFLICT)
    done = inside(user, f"git rebase -s ort -x 'touch {user.home}/ran' topic", status=1)
    assert "without its `exec` steps" in done.stderr
    assert not (user.project / ".git/rebase-merge/strategy").exists()
    host(user, "echo both >file; git add file; GIT_EDITOR=true git rebase --continue")
    assert not (user.home / "ran").exists()


@pytest.mark.parametrize("kind", ["run", "exec"])
@pytest.mark.parametrize("spared", ["box-git", None])
def test_a_kill_loses_no_commit(user, kind, spared):
    repository(user)
    boxes.create(user)
    box = user.spawn("box", kind, "sh", "-c", "touch ready\n" + WAIT
                     + "git commit -q --allow-empty -m last; touch done; exec sleep 600")
    wait_for((user.project / "ready").exists)
    watcher, = wait_for(lambda: boxes.named(user, "box-git"))
    os.kill(watcher, signal.SIGSTOP)
    (user.project / "go").touch()
    wait_for((user.project / "done").exists)
    assert "last" not in reachable(user)

    for pid, name in user.processes().items():
        if name in ("box", "box-supervisor", "box-git") and name != spared:
            os.kill(pid, signal.SIGKILL)
    box.communicate()
    if spared:
        os.kill(watcher, signal.SIGCONT)
    boxes.wait_until_gone(user)
    if not spared:
        user.box("run", "true")
    assert "last" in reachable(user)


def test_a_lock_on_the_host_delays_the_work_and_loses_none(user):
    repository(user)
    locks = [user.write(f"project/.git/{name}.lock", "") for name in ("index", "refs/heads/main")]
    done = inside(user, "echo two >file; git commit -qam second")
    assert "holds a lock" in done.stderr and "the next start here tries again" in done.stderr
    for lock in locks:
        lock.unlink()
    inside(user, "true")
    assert host(user, "git log -1 --format=%s; git status --porcelain") == "second\n"
    assert not list((user.box_home / "git-sync").iterdir())


def test_the_branch_waits_for_the_index_so_that_no_commit_reverts_the_boxs_work(user):
    repository(user)
    lock = user.write("project/.git/index.lock", "")
    inside(user, "echo two >file; git commit -qam second")
    lock.unlink()
    host(user, "echo new >new; git add new; git commit -qm host")
    assert host(user, "git show --format= --name-only") == "new\n"
    inside(user, "true")
    assert "second" in reachable(user) and host(user, "git status --porcelain") == "M  file\n"


def test_a_detached_commit_in_a_worktree_that_only_the_box_has_is_kept(user, in_box):
    done = in_box("git worktree add -q --detach /tmp/x; git -C /tmp/x commit -q --allow-empty -m x")
    assert "on no branch" in done.stderr and "x" in reachable(user)


def test_untracked_files_can_be_stashed_and_cleaned_beside_the_boxs_own_folder(user, in_box):
    in_box("touch new; echo two >file; git stash -qu; git clean -fdq; git stash pop -q")
    assert host(user, "git status --porcelain") == " M file\n?? new\n"


def test_deleting_a_box_keeps_what_the_host_has_not_taken(user):
    repository(user)
    boxes.create(user)
    user.write("project/.git/refs/heads/main.lock", "")
    user.box("exec", "git", "commit", "-q", "--allow-empty", "-m", "second")
    assert "kept in" in user.box("rm", "-f", ".").stderr
    kept, = (user.box_home / "git-kept").glob("*/repo-*")
    assert "second" in (kept / "logs/HEAD").read_text()


def test_wiping_the_git_folder_inside_costs_the_host_nothing(user, in_box):
    before = refs(user)
    said = in_box("rm -rf .git/*; git init -q; git add -A; git commit -qm anew").stderr
    said += user.box("stop", status=None).stderr
    assert "the host's is whole" in said and refs(user, "refs/heads") == before
    assert "anew" in reachable(user)
    assert in_box("git log --format=%s").stdout == "first\n"


def test_a_worktree_that_a_box_adds_works_on_the_host_and_can_be_removed(user, in_box):
    in_box("git worktree add -q trees/a; cd trees/a; echo two >file; git add file")
    tree = user.project / "trees/a"
    assert host(user, "git status --porcelain -b", cwd=tree) == "## a\nM  file\n"
    assert "prunable" not in host(user, "git worktree list")
    host(user, "git commit -qm second", cwd=tree)
    assert in_box("git -C trees/a log -1 --format=%s; git worktree remove trees/a").stdout == \
        "second\n"
    assert len(host(user, "git worktree list").splitlines()) == 1


def test_a_worktree_that_the_host_adds_works_in_the_box(user, in_box):
    host(user, "git worktree add -q trees/a; git worktree add -q ../outside")
    in_box("cd trees/a; echo two >file; git commit -qam second; git worktree prune; git gc -q")
    assert host(user, "git log -1 --format=%s; git status -s", cwd=user.project / "trees/a") == \
        "second\n"
    assert "outside" in in_box("git switch outside", status=128).stderr
    assert len(host(user, "git worktree list").splitlines()) == 3


def test_a_worktree_of_the_first_release_is_repaired(user):
    repository(user)
    host(user, "git worktree add -q a; echo /work/a/.git >.git/worktrees/a/gitdir;"
         "echo gitdir: /work/.git/worktrees/a >a/.git")
    assert inside(user, "git -C a status --porcelain -b").stdout == "## a\n"
    assert host(user, "git -C a status --porcelain -b") == "## a\n"


def test_two_boxes_of_a_project_see_each_others_commits_but_not_each_others_hooks(user):
    repository(user)
    boxes.start(user)
    user.box("exec", "sh", "-c", "printf '#!/bin/sh\\nexit 1\\n' >.git/hooks/pre-commit;"
             "chmod +x .git/hooks/pre-commit")
    inside(user, "git commit -q --allow-empty -m second")
    assert user.box("exec", "git", "log", "-1", "--format=%s").stdout == "second\n"
    user.box("exec", "git", "commit", "--allow-empty", "-m", "third", status=1)


def test_a_new_clone_in_place_of_the_repository_gets_a_new_copy(user):
    repository(user)
    boxes.create(user)
    user.box("exec", "true")
    user.box("stop")
    host(user, "rm -rf .git; git init -q; git add file; git commit -qm other")
    assert user.box("exec", "git", "log", "--all", "--format=%s").stdout == "other\n"


def test_copies_of_a_newer_release_are_refused_untouched(user):
    repository(user)
    boxes.create(user)
    user.box("exec", "true")
    user.box("stop")
    setup, = user.box_home.glob("boxes/*/git/setup.json")
    setup.write_text('{"version": 2}')
    assert "upgrade box" in user.box("exec", "true", status=None).stderr
    assert setup.read_text() == '{"version": 2}'
