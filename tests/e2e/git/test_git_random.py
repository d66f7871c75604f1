"""Random git commands on both sides give what the same commands give in a plain repository."""

import os
import random
import signal
import time

import pytest

from harness import boxes
from harness.repos import host, reachable, repository

BRANCHES = ["main", "a", "b", "c/d", "c"]
FILES = ["file", "x", "y", "d/z", "d"]

# Each may fail, as long as it fails in the plain repository too.
COMMANDS = [
    "{edit}; git add -A; git commit -m {n}", "{edit}; git add -A; git commit -m {n}",
    "{edit}; git commit -am {n}", "{edit}; git add -A", "{edit}", "git commit --amend -m {n}",
    "git rm -r --cached {file}", "git mv {file} moved{n}", "git reset", "git reset --hard",
    "git reset --hard HEAD~", "git reset --soft HEAD~", "git switch -c {branch}",
    "git switch -c {branch} HEAD~", "git switch {branch}", "git switch {branch}",
    "git switch --detach", "git branch -D {branch}", "git branch -f {branch}",
    "git branch -m {branch}", "git tag -f t{small}", "git tag -fam {n} t{small}",
    "git tag -d t{small}", "{edit}; git stash push -um {n}", "git stash pop",
    "git stash drop stash@{{1}}", "git merge --no-edit {branch}", "git merge --abort",
    "git rebase {branch}", "git add -A; git rebase --continue", "git rebase --abort",
    "git cherry-pick {branch}", "git cherry-pick --abort", "git revert --no-edit HEAD",
    "git add -A; git commit --no-edit", "git gc", "git pack-refs --all",
    "git update-index --split-index", "git update-index --index-version 4",
]

LOOK = """git for-each-ref refs/heads refs/tags; git symbolic-ref -q HEAD; git rev-parse HEAD
    git ls-files --stage; git stash list --format='%H %gs'; git status --porcelain
    for state in MERGE_HEAD rebase-merge; do test -e .git/$state && echo $state; done; true"""


def random_script(chance, n):
    """With fixed dates, the same commands give the same ids."""
    file = chance.choice(FILES)
    edit = f"rm -rf {file}; test -d d || rm -f d; mkdir -p $(dirname {file}); echo {n} >{file}"
    command = chance.choice(COMMANDS).format(edit=edit, file=file, n=n, small=n % 3,
                                             branch=chance.choice(BRANCHES))
    date = f"'{1700000000 + n} +0000'"
    return (f"export GIT_AUTHOR_DATE={date} GIT_COMMITTER_DATE={date} GIT_EDITOR=true\n"
            f"({command}) >/dev/null 2>&1; echo $?")


def compare(user, seed, steps):
    repository(user, **{".gitignore": ".box\n"})
    plain = user.home / "plain"
    host(user, f"cp -a . {plain}")
    boxes.start(user)
    chance = random.Random(seed)
    commits = set()

    for n in range(steps):
        script = random_script(chance, n)
        side = chance.choice([[], [], ["box", "exec"], ["box", "exec"], ["box", "run"]])
        story = f"seed {seed}, step {n}, {side or 'host'}: {script}"
        expected = user.host("sh", "-c", f"{script}\n{LOOK}", cwd=plain).stdout
        done = user.host(*side, "sh", "-c", f"{script}\n{LOOK}")
        assert done.stdout == expected, f"{story}\n{done.stderr}"
        assert "cannot" not in done.stderr, story

        status = expected.split("\n", 1)[0]
        assert user.host("sh", "-c", f"echo {status}\n{LOOK}").stdout == expected, story

        # What the host could reach before a box's command, it can reach afterwards.
        now = set(host(user, "git rev-list --all $(git stash list --format=%H)").split())
        assert not side or commits <= now, story
        commits = now

    assert host(user, "git fsck --no-dangling 2>&1") == ""


def test_a_short_sequence(user):
    compare(user, seed=0, steps=40)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_long_sequences(user, each_git, request, seed):
    compare(user, f"{request.config.getoption('seed')} {seed} {each_git}", steps=150)


@pytest.mark.slow
def test_no_commit_is_lost_to_kills_while_both_sides_commit(user, each_git, request):
    repository(user, **{".gitignore": "made\n"})
    chance = random.Random(request.config.getoption("seed"))
    made = user.write("project/made", "")

    for turn in range(12):
        loop = ("for n in $(seq {count}); do git commit -q --allow-empty -m {name}-$n 2>/dev/null"
                " && echo {name}-$n >>made; sleep 0.03; done; true")
        box = user.spawn("box", chance.choice(["run", "exec"]), "sh", "-c",
                         loop.format(name=f"box{turn}", count=1000))
        other = user.spawn("sh", "-c", loop.format(name=f"host{turn}", count=5))
        time.sleep(chance.uniform(0.05, 0.6))

        # A git that is killed leaves its locks, with or without box.
        for pid, name in user.processes().items():
            if name in ("box", "box-supervisor", "box-git"):
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    pass
        box.communicate()
        other.communicate()
        boxes.wait_until_gone(user)

    user.box("run", "true")
    subjects = made.read_text().split()
    assert [name for name in subjects if name.startswith("box")]
    assert set(subjects) <= set(reachable(user))
    assert host(user, "git fsck --no-dangling 2>&1") == ""
