"""deny_read and deny_write: paths, globs, and git beside their masks."""

import json
import os

import pytest

from harness.repos import host, inside, repository, succeeding

ODD = ["a b", "new\nline", "-dash", "[x]*", 'quo"te\\', "it's", "é", "#!"]
MASKS = ["--deny-read", "**/.env", "--deny-read", "vault"]


def found(user, *flags, place=".", **options):
    """The files in which a box can read a secret."""
    return sorted(user.sh(f"grep -rlsZ SECRET '{place}'; true", *flags,
                          **options).stdout.split("\0")[:-1])


def test_a_glob_hides_files_and_folders_at_any_depth_under_any_name(user):
    for path in [".env", "a/b/c/.env", "venv/.env/key", "kept.env", *(f"{n}/.env" for n in ODD)]:
        user.write(f"project/{path}", "SECRET")
    assert len(found(user)) == 4 + len(ODD)
    assert found(user, *MASKS) == ["./kept.env"]
    assert found(user, *MASKS, place=user.project) == [f"{user.project}/kept.env"]


def test_a_denied_link_hides_its_target_and_stays(user):
    user.write("project/real", "SECRET")
    (user.project / ".env").symlink_to("real")
    (user.project / "loop").symlink_to(".")
    assert found(user, *MASKS) == []
    assert succeeding(user, ["rm .env", "cat loop/real", "rm loop"], *MASKS) == ["rm loop"]


@pytest.mark.parametrize("glob", ["envs/*/.env", "*/*/.e*", "envs/**/.env", "e*/prod/.env"])
@pytest.mark.parametrize("text", ["../deploy/a/b", "../hop/b", "/work/deploy/a/b"])
def test_a_glob_matches_through_a_linked_folder_and_pins_the_link(user, glob, text):
    user.write("project/deploy/a/b/.env", "SECRET")
    user.write("project/envs/readme", "")
    (user.project / "hop").symlink_to("deploy/a")
    (user.project / "envs/prod").symlink_to(text)
    tries = ["grep -q SECRET envs/prod/.env", "echo SECRET >>envs/prod/.env", "touch envs/prod/new"]
    assert succeeding(user, tries) == tries

    tries += ["rm envs/prod"] if text != "../hop/b" else ["rm hop"]
    if glob == "*/*/.e*":  # which needs only one of the links
        tries.pop()
    assert succeeding(user, tries, "--deny-read", glob) == [tries[2]]
    assert succeeding(user, tries, "--deny-write", glob) == [tries[0], tries[2]]


@pytest.mark.parametrize("glob", ["**/.env", "*/*/.env"])
@pytest.mark.parametrize("flags, text", [(["-H"], None), (["--allow-write", "~/data"], None),
                                         (["-v", "~/data:/mnt/data"], "/mnt/data")])
def test_a_glob_follows_a_link_to_a_grant(user, glob, flags, text):
    data = user.write("data/a/.env", "SECRET").parents[1]
    (user.project / "data").symlink_to(text or data)
    assert found(user, *flags, place="data/") == ["data/a/.env"]
    assert found(user, *flags, "--deny-read", glob, place="data/") == []


def test_planted_links_neither_stall_a_glob_nor_turn_it_on_the_system(user):
    user.write("project/a/sh", "SECRET")
    links = {"root": "/", "usr": "/usr", "up": "..", "proc": "/proc", "self": "self", "gone": "x",
             "a/back": "..", "a/here": ".", "a/again": "../a"}
    for name, text in links.items():
        (user.project / name).symlink_to(text)
    assert found(user) == ["./a/sh"]
    assert found(user, "--deny-read", "**/sh", "--deny-read", "*/*/sh") == []


def test_a_project_whose_path_has_glob_characters(user):
    project = user.write("p[1]*/a/.env", "SECRET").parents[1]
    assert found(user, cwd=project) == ["./a/.env"]
    assert found(user, "--deny-read", "**/.env", cwd=project) == []
    assert found(user, "--deny-read", ".env", cwd=project / "a") == []
    user.write(project / "box.json", '{"deny_read": ["*/.env"]}')
    assert found(user, cwd=project) == []


@pytest.mark.parametrize("glob", ["**/.env", "a/.e*", "[a]/.env"])
def test_a_file_that_is_named_like_a_glob_does_not_turn_it_off(user, glob):
    user.write("project/a/.env", "SECRET")
    inside(user, f"mkdir -p '{os.path.dirname(glob)}'; echo SECRET >'{glob}'", "--deny-read", glob)
    assert len(found(user)) == 2
    assert found(user, "--deny-read", glob) == []


def test_the_walk_is_bounded(user):
    user.write("project/" + "d/" * 70 + ".env", "SECRET")
    assert "64 levels" in user.sh("true", "--deny-read", "**/.env", status=125).stderr
    user.sh("true", "--deny-read", "*/.env")


def test_deny_write_keeps_files_readable_and_their_parents_in_place(user):
    user.write("project/a/b/x.lock", "text")
    attempts = ["echo >a/b/x.lock", "rm a/b/x.lock", "mv a/b a/c", "mv a z", "ln a/b/x.lock y"]
    allowed = ["grep -q text a/b/x.lock", "touch a/b/new"]
    assert succeeding(user, attempts + allowed, "--deny-write", "**/*.lock") == allowed
    assert succeeding(user, ["mv a z"], "--deny-read", "**/*.lock") == []
    assert succeeding(user, ["mv a z"]) == ["mv a z"]


@pytest.mark.parametrize("flag", ["--deny-read", "--deny-write"])
def test_a_missing_path_leaves_nothing_and_is_reported(user, flag):
    assert "not enforced" in user.sh("true", flag, "a/missing").stderr
    assert "not enforced" in user.sh("true", flag, "a/missing", "--strict-sandbox",
                                     status=125).stderr
    assert os.listdir(user.project) == []


@pytest.mark.parametrize("grant", [["--allow-read", "~/data"], ["--allow-write", "~/data"], ["-H"]])
def test_denials_hold_inside_grants(user, grant):
    data = user.write("data/a/.env", "SECRET").parents[1]
    user.write("data/open", "SECRET")
    assert len(found(user, *grant, place=data)) == 2
    assert found(user, *grant, "--deny-read", "~/data/**/.env", place=data) == [f"{data}/open"]


def masked_repository(user, state):
    paths = [".env", "vault/key", "vault/deep/run", *(f"{name}/.env" for name in ODD)]
    repository(user)
    for path in paths:
        user.write(f"project/{path}", "old\n" * 9, 0o755 if path.endswith("run") else 0o644)
    (user.project / "vault/link").symlink_to("key")
    if state != "untracked":
        host(user, "git add -A; git commit -qm masked")
    if state != "clean":
        for path in paths:
            (user.project / path).write_text("SECRET\n")
    if state == "version 4":
        host(user, "git update-index --index-version 4")
    user.write("project/vault/untracked", "SECRET\n")


@pytest.mark.parametrize("state", ["untracked", "clean", "modified", "version 4"])
def test_git_stages_nothing_false_beside_masks(user, state):
    masked_repository(user, state)
    host_view = "git status --porcelain; git ls-files -v; cat .git/config .git/info/*"
    before = host(user, host_view)
    done = inside(user, """git status --porcelain; git add -A; git diff --cached --name-only
        echo two >>file; git stash -q; git stash show --name-only; git stash pop -q
        git stash -qu; git stash pop -q; git commit -qam second; git reset -q --hard
        git show --format= --name-only; git diff HEAD
        ! grep -rs 'SECRET\\|^old' . --exclude-dir .git
        """, *MASKS)
    assert done.stdout == "file\nfile\n"
    assert host(user, host_view) == before


@pytest.mark.parametrize("command", ["git stash -q; git stash show --name-only",
                                     "git commit -qam second; git show --format= --name-only",
                                     "git add -A; git diff --cached --name-only"])
def test_git_needs_no_status_first_and_the_hosts_change_survives(user, command):
    masked_repository(user, "modified")
    assert inside(user, f"echo two >>file; {command}", *MASKS).stdout == "file\n"
    assert " M .env\n" in host(user, "git status --porcelain")
    assert (user.project / ".env").read_text() == "SECRET\n"


def test_a_change_on_the_host_of_the_same_size_still_shows_there(user):
    repository(user, **{".env": "public\n"})
    user.write("project/.env", "SECRET\n")
    assert inside(user, "git status --porcelain; git add -A", *MASKS).stdout == ""
    assert host(user, "git status --porcelain") == " M .env\n"


def test_explain_calls_a_tracked_hidden_file_unreadable(user):
    repository(user, **{".env": "old\n", "vault/key": "old\n"})
    for path in ".env", "vault/key":
        assert json.loads(user.box("explain", "--json", path, status=None).stdout)["readable"]
        assert not json.loads(user.box("explain", "--json", *MASKS, path,
                                       status=None).stdout)["readable"]


def test_a_filter_of_the_project_does_not_turn_a_mask_into_a_change(user):
    repository(user, **{".env": "old\n", ".gitattributes": ".env filter=crypt text eol=crlf\n"})
    assert inside(user, "git add -A; git status --porcelain", *MASKS).stdout == ""
    assert inside(user, "git status --porcelain", *MASKS, "--profile", "read-only").stdout == ""


def test_masks_in_a_linked_worktree(user):
    main = repository(user, "main", **{".env": "old\n"})
    host(user, f"git worktree add -q {user.project}", cwd=main)
    user.write("project/.env", "SECRET")
    assert inside(user, "git add -A; git status --porcelain", *MASKS).stdout == ""
    assert found(user, *MASKS) == []


@pytest.mark.parametrize("obstacle", ["git update-index --split-index",
                                      "cd vault; touch $(seq 300); git add ."])
def test_nothing_is_staged_where_masks_cannot_be_kept_from_git(user, obstacle):
    repository(user, **{"vault/key": "old\n"})
    host(user, obstacle)
    before = host(user, "git ls-files -s")
    assert "nothing can be staged" in user.sh("git add -A", *MASKS, status=None).stderr
    assert host(user, "git ls-files -s") == before
