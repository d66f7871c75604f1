"""A box cannot change what the host's git runs."""

import os
import signal
import time

import pytest

from harness import boxes, wait_for
from harness.repos import (HOOK, IDENTITY, add_submodule, host, inside, repository, setting,
                           succeeding)


def changes_to(dir):
    return [f"echo x >{dir}/hooks/pre-commit", f"mv {dir}/hooks {dir}/old", f"rm {dir}/config",
            f"mv {dir}/config {dir}/old", f"mv {dir} {dir}.old"]


def test_hooks_and_config_cannot_be_changed_nor_git_swapped(user):
    repository(user)
    before = (user.project / ".git/config").read_text()
    assert succeeding(user, changes_to(".git") + changes_to(user.project / ".git")) == []
    done = inside(user, "git config core.fsmonitor evil; echo '[a]b' >>.git/config;"
                  "git config core.fsmonitor")
    assert done.stdout == "evil\n" and "a.b, core.fsmonitor" in done.stderr
    assert (user.project / ".git/config").read_text() == before


def test_naming_the_hooks_or_the_config_in_a_grant_opens_them(user):
    repository(user)
    advice = user.box("explain", ".git/hooks/pre-commit", status=None).stdout
    assert f"--allow-write {user.project}/.git/hooks makes it writable" in advice
    inside(user, "echo x >.git/hooks/pre-commit; git config core.pager less",
           "--allow-write", ".git/hooks", "--allow-write", ".git/config")
    assert (user.project / ".git/hooks/pre-commit").exists()
    assert setting(user, "core.pager") == "less"


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_hooks_path_linked_hooks_and_includes_are_read_only(user, scope):
    repository(user, **{"ci/hooks/pre-push": HOOK, "tools/check": HOOK, "team.inc": ""})
    host(user, f"git config {scope} core.hooksPath ci/hooks; git config include.path ../team.inc;"
         "ln -s ../../tools/check .git/hooks/pre-commit")
    allowed = ["touch ci/other tools/other"]
    assert succeeding(user, ["echo >ci/hooks/pre-push", "touch ci/hooks/new", "mv ci old",
                             "echo >tools/check", "mv tools old", "echo >team.inc",
                             "rm team.inc", *allowed]) == allowed


def test_nested_submodules_are_protected_whatever_gitmodules_says(user):
    repository(user)
    library = repository(user, "library")
    add_submodule(user, repository(user, "inner"), "inner", library)
    add_submodule(user, library, "deps/library", user.project)
    inside(user, "rm .gitmodules deps/library/.gitmodules; git init -q --bare .git/modules/deps")
    outer = ".git/modules/deps/library"
    assert succeeding(user, [*changes_to(outer), *changes_to(f"{outer}/modules/inner"),
                             "echo >deps/library/.git", "rm deps/library/inner/.git",
                             "mv deps old"]) == []
    inside(user, "git -C deps/library/inner config core.pager evil")
    assert setting(user, "core.pager", cwd=user.project / "deps/library/inner") == ""


def test_a_submodule_with_its_own_git_folder_and_a_granted_repository_are_protected(user):
    repository(user, **{".gitmodules": '[submodule "a"]\npath = a\n'})
    repository(user, "project/a")
    other = repository(user, "other")
    host(user, "git init -q --bare ~/bare.git")
    allowed = [f"touch {other}/new a/new"]
    attempts = [*changes_to("a/.git"), *changes_to(other / ".git"),
                *changes_to(user.home / "bare.git")]
    assert succeeding(user, attempts + allowed, "--allow-write", other, "--allow-write",
                      "~/bare.git") == allowed


def test_a_linked_worktrees_pointers_and_siblings_are_protected(user):
    main = repository(user, "main")
    host(user, f"git worktree add -q {user.project}; git worktree add -q ../sibling", cwd=main)
    trees = main / ".git/worktrees"
    assert succeeding(user, [*changes_to(main / ".git"), "echo >.git", "rm .git",
                             f"echo >{trees}/project/commondir", f"echo >{trees}/project/gitdir",
                             f"rm {trees}/sibling/HEAD", f"mv {trees} {trees}.old"]) == []


@pytest.mark.parametrize("target", ["other/.git", "other/.git/worktrees/tree", "other", ".ssh"])
def test_a_pointer_that_a_box_may_have_written_earns_no_mount(user, target):
    other = repository(user, "other")
    host(user, "git worktree add -q ../tree", cwd=other)
    user.write(".ssh/config", "")
    user.write("project/.git", f"gitdir: {user.home / target}\n")
    done = user.sh(f"ls {user.home / target}", status=2)
    assert "--allow-write" in done.stderr


def test_the_grant_that_the_notice_names_makes_a_separate_git_folder_work(user):
    user.write(".gitconfig", IDENTITY)
    host(user, "git init -q --separate-git-dir ~/store")
    assert f"--allow-write {user.home}/store" in user.sh("git status", status=128).stderr
    inside(user, "git commit -q --allow-empty -m first",
           "--allow-write", "~/store")
    assert succeeding(user, changes_to(user.home / "store"), "--allow-write", "~/store") == []


def test_a_git_folder_that_a_box_closed_or_gutted_stays_protected(user):
    repository(user)
    inside(user, "mv .git/HEAD .git/objects .")
    assert succeeding(user, changes_to(".git")) == []
    (user.project / ".git").chmod(0)
    assert succeeding(user, ["chmod 755 .git"]) == []


@pytest.mark.parametrize("setup", ["git config core.hooksPath ci/hooks",
                                   "git config include.path ../ci/hooks/pre-push",
                                   "ln -s ../../ci/hooks/pre-push .git/hooks"])
def test_hooks_and_includes_in_a_closed_folder_do_not_pass_for_absent(user, setup):
    repository(user, **{"ci/hooks/pre-push": "#\n"})
    host(user, setup)
    inside(user, "chmod 0 ci")
    done = user.sh("chmod 755 ci; echo '#x' >ci/hooks/pre-push", status=None)
    (user.project / "ci").chmod(0o755)
    assert "ci is closed" in done.stderr
    assert (user.project / "ci/hooks/pre-push").read_text() == "#\n"


PLANTS = {
    ".git/commondir": "echo ../evil >.git/commondir; chmod 500 .git",
    ".git/hooks": "mkdir .git/hooks; echo x >.git/hooks/pre-commit",
    ".git/config.worktree": "git config -f .git/config.worktree core.fsmonitor evil",
    "ci": "mkdir -p elsewhere/hooks; echo x >elsewhere/hooks/pre-commit; ln -s elsewhere ci",
}


def unfinished_repository(user):
    repository(user)
    host(user, "rm -r .git/hooks; git config core.hooksPath ci/hooks")


@pytest.mark.parametrize("path", PLANTS)
def test_what_could_not_be_covered_is_disarmed_after_a_run(user, path):
    unfinished_repository(user)
    assert f"{user.project / path} appeared" in inside(user, PLANTS[path]).stderr
    assert not os.path.lexists(user.project / path)
    assert os.path.lexists(user.project / f"{path}.disarmed")


@pytest.mark.parametrize("path", [".git/commondir", ".git/hooks", ".git/config.worktree"])
def test_a_lasting_box_is_disarmed_while_it_runs(user, path):
    unfinished_repository(user)
    boxes.start(user)
    said = user.box("exec", "sh", "-c", PLANTS[path], status=None).stderr
    wait_for(lambda: (user.project / f"{path}.disarmed").exists(), path)
    assert f"{path} appeared" in said + user.box("stop").stderr


def test_the_next_start_disarms_after_a_kill(user):
    repository(user)
    planted = user.project / ".git/commondir"
    box = user.spawn("box", "run", "sh", "-c", "echo ../evil >.git/commondir; exec sleep 600")
    wait_for(planted.exists)
    box.send_signal(signal.SIGKILL)
    box.communicate()
    boxes.wait_until_gone(user)
    assert "commondir appeared" in user.sh("git status").stderr
    assert not planted.exists() and not list((user.box_home / "git").iterdir())


def test_what_is_harmless_or_was_made_between_boxes_stays(user):
    unfinished_repository(user)
    assert inside(user, "mkdir .git/hooks; touch .git/hooks/pre-push.sample;"
                  "git config -f .git/config.worktree index.sparse 1").stderr == ""
    hook = user.write("project/ci/hooks/pre-commit", HOOK)
    assert inside(user, "true").stderr == ""
    assert hook.exists() and (user.project / ".git/config.worktree").exists()


@pytest.mark.parametrize("place", [".", "embedded"])
def test_a_repository_made_inside_loses_what_would_run_on_the_host(user, place):
    repository(user) if place != "." else user.write(".gitconfig", IDENTITY)
    done = inside(user, f"""git init -q {place}; git -C {place} commit -q --allow-empty -m first
        git add -A 2>/dev/null; cd {place}; git config user.name Box; echo x >.git/hooks/pre-commit
        git config core.fsmonitor 'touch {user.home}/ran'""")
    assert "config.disarmed" in done.stderr and "hooks.disarmed" in done.stderr
    host(user, "git status")
    assert not (user.home / "ran").exists()
    assert setting(user, "user.name", cwd=user.project / place).endswith("Box")


def arm(user, place):
    """Commands that make a repository whose setting leaves a mark when the host's git runs."""
    return f"""git init -q {place}; git -C {place} commit -q --allow-empty -m first
        git -C {place} config core.fsmonitor 'touch {user.home}/ran'
        """


def runs_on_the_host(user):
    user.host("git", "status", status=None)
    return (user.home / "ran").exists()


STAGE = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub\n"
SPLIT = "git update-index --split-index\n"
EDIT_INDEX = """python3 -c "
import hashlib
index = bytearray(open('.git/index', 'rb').read()[:-20])
name = index.index(b'sub')
%s
open('.git/index', 'wb').write(index + hashlib.sha1(index).digest())"
"""
MANY = """seq -f "100644 $(git rev-parse :file)\t%g/$(seq -s/ 60)" 3000 |
git update-index --index-info; git write-tree
"""
STAGINGS = {
    "large": MANY + STAGE,
    "large, version 4": MANY + STAGE + "git update-index --index-version 4\n",
    "large, split": MANY + STAGE + SPLIT + MANY.replace("3000", "3001 6000"),
    "split": STAGE + SPLIT,
    "split, later": SPLIT + STAGE,
    "split, in place of a file": "git update-index --add --cacheinfo 100644,$(git rev-parse :file),"
                                 "sub\n" + SPLIT + STAGE,
    "odd mode": STAGE + EDIT_INDEX % "index[name - 35] = 0o244",
}


@pytest.mark.parametrize("staging", STAGINGS)
def test_a_staged_repository_is_disarmed_whatever_the_indexs_form(user, staging):
    repository(user, **{f"more{n}": "" for n in range(10)})
    done = inside(user, STAGINGS[staging] + arm(user, "sub"))
    assert not runs_on_the_host(user) and "config.disarmed" in done.stderr
    host(user, "mv sub/.git/config.disarmed sub/.git/config")
    assert runs_on_the_host(user)


def test_a_repository_that_was_staged_before_it_was_made_is_disarmed(user):
    repository(user)
    inside(user, STAGE)
    staged = (user.project / ".git/index").stat().st_ctime
    wait_for(lambda: time.time() > staged + 2)
    done = inside(user, arm(user, "sub"))
    assert not runs_on_the_host(user) and "config.disarmed" in done.stderr


@pytest.mark.parametrize("hiding", [
    "mv .git/index .git/other; ln -s other .git/index", "chmod 0 .git/index", "chmod 0 sub",
    pytest.param(EDIT_INDEX % "index[name - 1] = 2", id="name length"),
    pytest.param(EDIT_INDEX % "index[name:name + 3] = b'./s'", id="odd name")])
def test_what_keeps_a_staged_repository_from_the_check_is_named(user, hiding):
    repository(user)
    done = inside(user, STAGE + arm(user, "sub") + hiding)
    (user.project / "sub").chmod(0o755)
    assert "git: cannot check" in done.stderr


POINTERS = {
    "out": "echo gitdir: ~/elsewhere/.git >sub/.git",
    "link": "ln -s ~/elsewhere/.git sub/.git",
    "NUL": "printf 'gitdir: ../made/.git\\0' >sub/.git",
    "long": "(echo gitdir: ../made/.git; yes '' | head -c 600000) >sub/.git",
    "proc": "git init -q decoy; mv made sub/decoy;"
            "echo gitdir: /proc/self/cwd/decoy/.git >sub/.git",
    "linked file": "git init -q decoy; mv made sub/decoy; echo gitdir: decoy/.git >pointer;"
                   "ln -s ../pointer sub/.git",
}


@pytest.mark.parametrize("pointer", POINTERS)
def test_a_new_pointer_to_what_cannot_be_checked_is_disarmed(user, pointer):
    repository(user)
    host(user, arm(user, "~/elsewhere"))
    done = inside(user, STAGE + arm(user, "made") + "mkdir sub\n"
                  + POINTERS[pointer].replace("~", str(user.home)))
    assert not runs_on_the_host(user) and "sub/.git appeared" in done.stderr
    host(user, "mv sub/.git.disarmed sub/.git")
    assert runs_on_the_host(user)


@pytest.mark.parametrize("url", ["/proc/self/cwd", "/proc/self/root/usr", "./a"])
def test_a_remote_that_the_hosts_git_could_find_elsewhere_is_not_carried_back(user, url):
    repository(user, **{".gitmodules": '[submodule "a"]\npath = a\n'})
    repository(user, "project/a")
    inside(user, f"git remote add odd {url}; git remote add plain /usr")
    assert host(user, "git remote") == "plain\n"


@pytest.mark.parametrize("ending", ["rm .git/HEAD", "echo gitdir: . >.git"])
def test_the_project_folder_cannot_become_a_git_folder_that_runs_something(user, ending):
    if ending.startswith("rm"):
        repository(user)
    inside(user, f"""git init -q --bare /tmp/a; cp -r /tmp/a/* .
        git config -f config core.fsmonitor evil; {ending}""")
    assert setting(user, "core.fsmonitor") == ""
    assert "evil" in (user.project / "config.disarmed").read_text()


def test_a_run_leaves_the_repository_as_it_was(user):
    repository(user)
    listing = "find . -printf '%p %s %i\\n' | sort"
    before = host(user, listing)
    inside(user, "git config a.b c")
    assert host(user, listing) == before and not list((user.box_home / "git").iterdir())
