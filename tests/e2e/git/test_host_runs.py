"""box names the new and changed files that the host would run, and how to take each back."""

import json
import os
import re
import shlex
import signal

import pytest

from harness import Terminal, wait_for
from harness.attach import DETACH
from harness.boxes import create, named, record_file, start, wait_until_gone
from harness.repos import HOOK, add_submodule, host, inside, repository, setting

FINDING = re.compile(r"^box:   (\S.*?) (is new|has changed|is gone): .*\nbox:     (.*)$", re.M)
WAIT = "touch ready; while ! test -e go; do sleep 0.02; done; rm go ready"


def found(done):
    return {path: state for path, state, _ in FINDING.findall(done.stderr)}


def command(done, path, which):
    line, = [line for name, _, line in FINDING.findall(done.stderr) if name == path]
    return shlex.split(re.search(rf"{which}: (.*?)(    |$)", line)[1])


def see(user, done, path, **options):
    return user.host(*command(done, path, "see"), **options).stdout


def revert(user, done, path, **options):
    user.host(*command(done, path, "revert"), "-f", **options)


def marked(user):
    changes = json.loads(user.box("diff", "--json").stdout)["changes"]
    return {change["path"] for change in changes if change["host_runs"]}


def plant(*paths):
    return "; ".join(f"mkdir -p {os.path.dirname(path) or '.'}; echo planted >>{path}"
                     for path in paths)


def reach_wait(user):
    wait_for((user.project / "ready").exists)


def pending(user, **options):
    listed = json.loads(user.box("accept", "--dry-run", "--json", **options).stdout)
    return {file["path"] for file in listed["pending"]}


def test_each_kind_of_file_is_named_and_marked_and_others_are_not(user):
    paths = [".envrc", "deep/er/.envrc", "box.json", ".mcp.json", ".vscode/tasks.json",
             ".vscode/settings.json", "a.code-workspace", ".husky/pre-commit", "mise.toml",
             ".claude/settings.local.json", ".claude/hooks/a/b.sh", ".pi/extensions/x.ts",
             ".codex/config.toml", ".gemini/settings.json", "opencode.json",
             ".opencode/plugins/p.js", ".mise/config.local.toml", ".config/mise.dev.toml",
             "mise/conf.d/a.toml", ".config/lefthook.yml", ".claude/skills/p/hooks/hooks.json",
             ".claude/skills/p/.claude-plugin/plugin.json", ".claude/skills/p/.lsp.json"]
    plain = ["envrc", "src/hooks/use.js", "src/config", ".vscode/extensions.json", ".env",
             ".claude/skills/s/SKILL.md", ".gitignore", ".gitattributes", ".tool-versions"]
    done = inside(user, plant(*paths, *plain), "--snapshot")
    assert found(done) == dict.fromkeys(paths, "is new")
    assert marked(user) == set(paths)


@pytest.mark.parametrize("flags", [["--snapshot"], []])
def test_the_commands_show_and_revert_one_file(user, flags):
    envrc = user.write("project/.envrc", "mine\n", 0o640)
    done = inside(user, plant(".envrc", "sub/.mcp.json", "work"), *flags)
    assert found(done) == {".envrc": "has changed", "sub/.mcp.json": "is new"}
    assert (command(done, ".envrc", "revert") == ["box", "undo", ".envrc"]) == bool(flags)
    assert " mine\n+planted\n" in see(user, done, ".envrc")
    revert(user, done, ".envrc")
    assert (envrc.read_text(), envrc.stat().st_mode & 0o777) == ("mine\n", 0o640)
    assert (user.project / "sub/.mcp.json").exists()
    revert(user, done, "sub/.mcp.json")
    assert not (user.project / "sub/.mcp.json").exists() and (user.project / "work").exists()


def test_undo_takes_such_a_path_without_a_snapshot(user):
    envrc = user.write("project/.envrc", "mine\n")
    inside(user, plant(".envrc"))
    user.box("undo", "-f", status=1)
    user.box("undo", "-f", ".envrc")
    assert envrc.read_text() == "mine\n"


def test_saving_those_files_does_not_move_the_point_of_undo(user):
    user.write("project/work", "mine")
    inside(user, "true", "--snapshot")
    user.write("project/.envrc", "later\n")
    done = inside(user, "rm work; " + plant(".envrc"))
    revert(user, done, ".envrc")
    assert (user.project / ".envrc").read_text() == "later\n"
    user.box("undo", "-f", "work")
    assert (user.project / "work").read_text() == "mine"


def test_commands_fit_the_current_folder_and_odd_names(user):
    create(user)
    (user.project / "sub").mkdir()
    here = user.project / "sub"
    done = inside(user, "mkdir -- '-a b'; touch ./-a\\ b/.envrc ../.envrc", "--snapshot", cwd=here)
    for path in "sub/-a b/.envrc", ".envrc":
        revert(user, done, path, cwd=here)
        assert not (user.project / path).exists()
    done = inside(user, r"""d=$(printf '\033[2J'); mkdir "$d"; touch "$d/.envrc" """)
    assert len(found(done)) == 1 and "\033" not in done.stderr


def test_what_no_box_has_changed_is_not_named(user):
    user.write("project/.envrc", "one\n")
    user.write("project/.vscode/tasks.json", "{}")
    assert inside(user, "touch .envrc .vscode/x; cp .envrc a; mv a .envrc").stderr == ""
    user.write("project/.envrc", "two\n")
    user.write("project/new/.mcp.json", "{}")
    assert inside(user, "touch new/x; rm .vscode/tasks.json").stderr == ""
    assert not found(inside(user, plant(".envrc"), "--restore"))


def test_ordinary_work_with_git_is_not_named(user):
    repository(user)
    add_submodule(user, repository(user, "library"), "library", user.project)
    done = inside(user, """git remote add origin https://example.com/a.git
        git config branch.main.remote origin; git worktree add -q tree
        git init -q nested; git init -q --bare bare.git
        git -C nested config user.name Ada""", "--snapshot")
    assert setting(user, "branch.main.remote") == "origin"
    assert not found(done) and not marked(user)


def test_an_edit_in_place_with_its_time_reset_is_found_in_an_untouched_folder(user):
    user.write("project/a/b/.envrc", "echo 1\n")
    for _ in range(2):
        inside(user, "true")
    done = inside(user, "cd a/b; touch -r .envrc /tmp/t; echo echo 2 1<>.envrc; "
                  "touch -r /tmp/t .envrc; cd ..; touch -r . /tmp/t; : >.mcp.json; "
                  "touch -r /tmp/t .")
    assert found(done) == {"a/b/.envrc": "has changed", "a/.mcp.json": "is new"}


def test_an_old_folder_that_is_moved_into_place_counts(user):
    user.write("project/.vscode/tasks.json", "mine")
    assert inside(user, plant("spare/tasks.json", "spare/settings.json")).stderr == ""
    done = inside(user, "mv .vscode old; mv spare .vscode")
    assert found(done) == {".vscode/tasks.json": "has changed", ".vscode/settings.json": "is new"}


@pytest.mark.parametrize("flags", [["--snapshot"], []])
def test_links_count_and_so_do_their_targets(user, flags):
    user.write("project/scripts/env.sh", "mine\n")
    user.write("project/old/tasks.json", "mine\n")
    (user.project / ".envrc").symlink_to("../project/scripts/env.sh")
    (user.project / ".mcp.json").symlink_to(user.project / "missing")
    done = inside(user, plant("scripts/env.sh", "missing", "old/settings.json")
                  + "; ln -s old .vscode; ln -s .pi .pi; ln -s /etc .claude", *flags)
    paths = {".vscode", ".pi", ".claude", "missing", "old/settings.json", "old/tasks.json"}
    assert found(done) == {**dict.fromkeys(paths, "is new"), "scripts/env.sh": "has changed"}
    assert not flags or marked(user) == set(found(done)) - {"old/tasks.json"}
    assert command(done, "old/tasks.json", "see") == ["less", "old/tasks.json"]
    revert(user, done, ".vscode")
    assert not os.path.lexists(user.project / ".vscode")
    assert (user.project / "old/tasks.json").exists()


def test_git_settings_and_pointers_are_followed_in_nested_and_bare_repositories(user):
    nested = repository(user, "project/nested")
    host(user, "git config core.hooksPath tools; git config include.path ../shared", cwd=nested)
    user.write("project/nested/tools/pre-push", HOOK, 0o755)
    done = inside(user, plant("nested/tools/pre-push") + """
        git config -f nested/shared core.pager evil
        git config -f nested/.git/config.worktree core.fsmonitor evil
        git init -q --bare docs/x; git -C docs/x config alias.st '!evil'
        mkdir -p far/hooks sub; echo gitdir: ../far >sub/.git; touch far/hooks/update""",
                  "--snapshot")
    named_paths = {path.replace(".disarmed", "") for path in found(done)}
    assert named_paths >= {"nested/shared", "docs/x/config", "far/hooks/update"}
    assert pending(user) == set(found(done))


def test_a_head_that_makes_a_repository_of_old_files_counts(user):
    inside(user, "mkdir -p x/objects x/refs; git config -f x/config core.pager evil")
    done = inside(user, "echo ref: refs/heads/main >x/HEAD", "--snapshot")
    assert set(found(done)) == {"x/config.disarmed"}


def test_the_users_own_hooks_path_counts(user):
    repository(user, "project/nested")
    host(user, "git config --global core.hooksPath .githooks")
    assert set(found(inside(user, plant("nested/.githooks/pre-commit", ".githooks/x")))) == {
        "nested/.githooks.disarmed/pre-commit"}


def test_folders_that_snapshots_exclude_are_searched(user):
    done = inside(user, plant("node_modules/p/.envrc", "node_modules/p/.vscode/settings.json",
                              ".venv/.git/hooks/pre-commit"), "--snapshot")
    assert set(found(done)) == {"node_modules/p/.envrc", ".venv/.git/hooks.disarmed/pre-commit"}
    revert(user, done, "node_modules/p/.envrc")
    assert os.listdir(user.project / "node_modules/p") == [".vscode"]


def test_a_deleted_policy_counts_and_comes_back(user):
    user.write("project/sub/box.json", "{}")
    done = inside(user, "rm sub/box.json")
    assert found(done) == {"sub/box.json": "is gone"}
    revert(user, done, "sub/box.json")
    assert (user.project / "sub/box.json").read_text() == "{}"


def test_a_folder_that_cannot_be_listed_is_named_and_hides_nothing(user):
    done = inside(user, plant("shut/.envrc") + "; chmod 111 shut")
    assert "shut/ cannot be searched" in done.stderr
    assert "shut (unsearchable)" in inside(user, "true").stderr
    (user.project / "shut").chmod(0o755)
    assert pending(user) == {"shut/.envrc"}


def test_an_accepted_folder_that_is_opened_and_shut_under_a_box_is_pending_again(user):
    start(user)
    host(user, "mkdir shut; chmod 111 shut")
    user.box("accept", "shut")
    assert not pending(user)
    host(user, f"sleep 0.02; chmod 755 shut; {plant('shut/.envrc')}; chmod 111 shut")
    assert pending(user) == {"shut"}


def test_loops_and_depth_are_admitted_and_hide_nothing_else(user):
    done = inside(user, f"mkdir -p .husky/{'a/' * 400}; ln -s . .husky/b; mkfifo .envrc; "
                  + plant("z/.envrc"))
    assert "to check them all" in done.stderr
    assert set(found(done)) == {".envrc", ".husky/b", "z/.envrc"}


def test_a_flood_is_cut_short_and_listed_elsewhere(user):
    done = inside(user, plant(*(f"{n}/.envrc" for n in range(40))))
    assert len(found(done)) == 25
    more = re.search(r"and 15 more: `(.*)`", done.stderr)[1]
    assert len(json.loads(user.host(*more.split(), "--json").stdout)["changes"]) == 40


def test_a_large_file_is_named_without_an_earlier_version(user):
    user.write("project/.envrc", bytes(2 << 20))
    assert inside(user, "true").stderr == ""
    assert "no earlier version" in inside(user, plant(".envrc")).stderr
    user.box("accept", ".envrc")
    done = inside(user, plant(".envrc"), "--snapshot")
    assert command(done, ".envrc", "revert") == ["box", "undo", ".envrc"]
    revert(user, done, ".envrc")
    assert not pending(user)


def test_the_user_can_add_to_the_list(user):
    script = plant("ci/up.sh", "ci/note")
    assert inside(user, script).stderr == ""
    user.write(".config/box/host-runs.json",
               '{"files": [{"why": "cron runs it", "paths": ["ci/*.sh"]}]}')
    assert "ci/up.sh has changed: cron runs it" in inside(user, script).stderr


@pytest.mark.parametrize("text, cause", [
    ('{"version": 2}', "upgrade"), ('{"file": []}', "the keys are"),
    ('{"files": [{"paths": ["a"]}]}', '"why"'),
    ('{"files": [{"why": "x", "paths": ["../a"]}]}', "must be relative"),
    ('{"files": [{"why": "x", "paths": ["**/a"]}]}', "only at its end")])
def test_a_faulty_list_stops_the_run(user, text, cause):
    user.write(".config/box/host-runs.json", text)
    done = inside(user, "touch ran", status=125)
    assert "host-runs.json" in done.stderr and cause in done.stderr
    assert not (user.project / "ran").exists()


def make_large(user):
    for n in range(2100):
        user.write(f"project/{n // 100}/{n}", "")
    inside(user, "true")
    assert os.listdir(user.box_home / "watch")


def test_the_index_of_a_large_project_hides_no_change(user):
    envrc = user.write("project/3/.envrc", "one\n")
    make_large(user)
    envrc.write_text("two\n")
    user.write("project/4/.envrc", "mine\n")
    assert inside(user, "true").stderr == ""
    done = inside(user, plant("3/.envrc", "5/new/.mcp.json") + "; mv 4 6/")
    assert set(found(done)) == {"3/.envrc", "5/new/.mcp.json", "6/4/.envrc"}
    revert(user, done, "3/.envrc")
    assert envrc.read_text() == "two\n"
    user.box("accept", "-f")
    index, = user.box_home.glob("watch/*/index")
    index.write_bytes(index.read_bytes()[:-9])
    assert set(found(inside(user, plant("6/4/.envrc")))) == {"6/4/.envrc"}


def test_a_change_among_thousands_of_folders_is_found(user):
    for n in range(2500):
        (user.project / f"{n % 5}/{n % 50}/{n}").mkdir(parents=True)
    assert not found(user.sh("true"))
    for path in "0/0/0/.envrc", "2/27/1277/.envrc", "4/9/959/new/.envrc":
        assert found(user.sh(plant(path))) == {path: "is new"}
    assert found(user.sh("mv 2/27 old; mv 3/28 2/27")) == {"old/1277/.envrc": "is new"}


def test_what_a_background_process_writes_until_the_end_is_named(user):
    loop = "n=0; while :; do n=$((n+1)); mkdir $n; echo >$n/.envrc; done"
    done = user.sh(f"setsid sh -c '{loop}' & until test -e 2; do :; done")
    more = re.search(r"and (\d+) more", done.stderr)
    assert len(found(done)) + int(more[1] if more else 0) == len([*user.project.glob("*/.envrc")])


def test_a_command_in_an_unfinished_rebase_is_named(user):
    repository(user)
    todo = ".git/rebase-merge/git-rebase-todo"
    assert not found(user.sh(f"mkdir .git/rebase-merge; echo pick 1234567 more >{todo}"))
    done = user.sh(f"echo exec make >>{todo}", "--allow-write", ".git")
    assert found(done) == {todo: "has changed"}


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("start", ["run sh -c", "exec sh -c", "-p"])
def test_a_signal_loses_no_report(user, start, number):
    if start != "run sh -c":
        create(user)
    process = user.spawn("box", *start.split(), f"{plant('.envrc')}; {WAIT}")
    reach_wait(user)
    process.send_signal(number)
    process.communicate()
    for _ in range(2):
        assert ".envrc" in user.box("ls").stderr
        assert ".envrc" in inside(user, "true").stderr
    user.box("accept", ".envrc")
    assert inside(user, "true").stderr == ""


@pytest.mark.parametrize("sentinel_lives", [True, False])
def test_later_edits_are_the_users_if_a_killed_run_could_still_be_checked(user, sentinel_lives):
    process = user.spawn("box", "run", "sh", "-c", f"{plant('.envrc')}; {WAIT}")
    reach_wait(user)
    if not sentinel_lives:
        os.kill(*wait_for(lambda: named(user, "box-sentinel")), signal.SIGKILL)
    process.kill()
    process.communicate()
    wait_until_gone(user)
    user.write("project/.mcp.json", "mine")
    assert pending(user) == ({".envrc"} if sentinel_lives else {".envrc", ".mcp.json"})


def test_a_file_stays_reported_until_it_is_accepted_and_again_after_a_change(user):
    create(user)
    user.box("-p", plant(".envrc", "a/.envrc"))
    for words in ["-p", "true"], ["run", "true"], ["exec", "true"], ["--new", "-p", "true"]:
        assert "a/.envrc (new): direnv runs it" in user.box(*words).stderr
        user.box("stop")
    assert "2 to review" in user.box("ls").stdout
    assert user.boxes()[0]["host_runs_files"] == [{"path": ".envrc"}, {"path": "a/.envrc"}]

    done = user.box("accept", "--json", ".", cwd=user.project / "a")
    assert [file["path"] for file in json.loads(done.stdout)["accepted"]] == ["a/.envrc"]
    revert(user, user.box("accept", "--dry-run"), ".envrc")
    assert user.boxes()[0]["host_runs"] == 0
    assert user.box("-p", "true").stderr == ""

    done = inside(user, plant("a/.envrc"))
    assert found(done) == {"a/.envrc": "has changed"}
    revert(user, done, "a/.envrc")
    assert (user.project / "a/.envrc").read_text() == "planted\n"


def test_the_users_edits_are_theirs_unless_the_file_is_pending(user):
    inside(user, plant(".envrc"))
    user.write("project/.mcp.json", "mine")
    user.write("project/.envrc", "planted\nmine\n")
    assert pending(user) == {".envrc"}


def test_a_version_that_comes_back_or_moves_is_pending_again(user):
    inside(user, plant("a/.envrc"))
    (user.project / "a").rename(user.home / "stash")
    assert not pending(user)
    (user.home / "stash").rename(user.project / "b")
    assert pending(user) == {"b/.envrc"}


def test_accept_refuses_what_the_user_has_not_seen(user):
    start(user)
    user.box("exec", "sh", "-c", plant(".envrc"))
    assert "nothing waits for review at envrc" in user.box("accept", "envrc", status=1).stderr
    assert "add -f" in user.box("accept", status=1).stderr
    user.write("project/.envrc", "swapped\n")
    assert "changed again" in user.box("accept", ".envrc", status=1).stderr
    assert pending(user) == {".envrc"}
    user.box("accept", ".envrc")
    assert not pending(user)


def test_a_box_cannot_accept(user):
    inside(user, plant(".envrc"))
    program = os.path.realpath(user.host("sh", "-c", "command -v box").stdout.strip())
    reached = user.write("reached", "")
    script = f"{program} accept -f; rm -rf {user.box_home}/watch; echo yes >{reached}"
    done = inside(user, script, "--allow-write", user.home,
                  "--allow-read", os.path.dirname(program))
    assert "nothing in" in done.stderr
    assert reached.read_text() == "yes\n" and pending(user) == {".envrc"}
    user.box("accept", "-f")
    assert not pending(user)


def test_a_report_outlives_its_box_and_follows_a_move(user):
    create(user)
    user.write("project/.envrc", "mine\n")
    user.box("-p", plant(".envrc"))
    user.box("stop")
    moved = user.project.rename(user.home / "moved")
    assert ".envrc" in user.box("-p", "true", cwd=moved).stderr
    assert "keeps 1 changed file" in user.box("rm", "-f", ".", cwd=moved).stderr
    assert ".envrc" in user.box("ls", cwd=moved).stderr
    revert(user, user.box("accept", "--dry-run", cwd=moved), ".envrc", cwd=moved)
    assert (moved / ".envrc").read_text() == "mine\n" and not pending(user, cwd=moved)


@pytest.mark.parametrize("has_box", [False, True])
@pytest.mark.parametrize("first", [["run", "true"], ["accept", "--dry-run"]])
def test_a_report_follows_the_folder(user, has_box, first):
    if has_box:
        create(user)
    user.write("project/.envrc", "mine\n")
    inside(user, plant(".envrc", "sub/work"))
    moved = user.project.rename(user.home / "moved")
    assert ".envrc" in user.box(*first, cwd=moved).stderr
    moved = moved.rename(user.home / "again")
    assert pending(user, cwd=moved / "sub") == {".envrc"}
    user.box("accept", ".envrc", cwd=moved)
    assert not list(user.box_home.glob("watch/*"))


def test_a_report_follows_a_folder_whose_path_is_used_again(user):
    inside(user, plant(".envrc"))
    moved = user.project.rename(user.home / "moved")
    user.project.mkdir()
    inside(user, plant(".mcp.json"))
    assert pending(user, cwd=moved) == {".envrc"}
    assert pending(user) == {".mcp.json"}


@pytest.mark.parametrize("at_next_start", [False, True])
def test_a_file_that_a_fifo_has_replaced_comes_back(user, at_next_start):
    attributes = user.write("project/.gitattributes", "mine\n")
    script = "rm .gitattributes; mkfifo .gitattributes"
    if at_next_start:
        start(user)
        user.box("snapshot", "create")
        user.box("exec", "sh", "-c", script)
        done = inside(user, "true")
    else:
        done = inside(user, script, "--snapshot")
    assert found(done) == {".gitattributes": "has changed"}
    assert "-mine" in see(user, done, ".gitattributes")
    revert(user, done, ".gitattributes")
    assert attributes.is_file() and attributes.read_text() == "mine\n"
    assert not pending(user)


def test_a_command_reminds_once_and_ls_names_the_box(user):
    create(user)
    user.box("-p", plant(".envrc"))
    for argv in ["-p", "true"], ["-d", "."]:
        assert user.box(*argv).stderr.count("for review") == 1
    hint = re.search(r"see `(box accept -b project --dry-run)`", user.box("ls").stderr)
    assert ".envrc" in user.host(*hint[1].split(), cwd=user.home).stderr


def test_a_damaged_ledger_approves_nothing_and_a_newer_one_is_left_alone(user):
    user.write("project/.mcp.json", "mine")
    inside(user, plant(".envrc"))
    ledger, = user.box_home.glob("watch/*/ledger")
    ledger.write_bytes(b"\2" * 100)
    assert "upgrade box" in inside(user, "true", status=125).stderr
    assert ledger.read_bytes() == b"\2" * 100
    ledger.write_bytes(b"")
    done = inside(user, "true")
    assert set(found(done)) == {".envrc", ".mcp.json"} and "revert:" not in done.stderr


def test_special_files_count(user):
    paths = [".gitattributes", "a/.gitignore", ".gitmodules", "node_modules/p/.mailmap",
             "node_modules/p/.mcp.json", ".vscode/tasks.json"]
    done = inside(user, f"""mkdir -p a node_modules/p .vscode; mkfifo other {' '.join(paths)}
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(".envrc")'""", "--snapshot")
    assert set(found(done)) == pending(user) == {*paths, ".envrc"}
    for command in ["diff"], ["undo", "-f"]:
        assert "is a FIFO" in user.box(*command, ".gitattributes", status=1).stderr
    revert(user, done, ".gitattributes")
    user.box("accept", "a", "node_modules", ".vscode", ".envrc")
    assert pending(user) == {".gitmodules"}


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_programs_that_git_settings_name_count(user, scope):
    repository(user)
    user.write("project/tools/watch", "false\n", 0o755)
    for key, value in [("core.fsmonitor", "tools/watch"), ("hook.lint.command", "sh ./lint.sh -q"),
                       ("alias.x", '!"$(git rev-parse --show-toplevel)/tools/x"'),
                       ("filter.a.clean", "'my tools/clean' %f"), ("user.name", "tools/other")]:
        user.host("git", "config", scope, key, value)
    paths = ["tools/watch", "lint.sh", "tools/x"]
    start(user)
    host(user, plant(*paths, "tools/other") + "; mkdir 'my tools'; : >'my tools/clean'")
    user.box("stop")
    assert {path.replace(".disarmed", "") for path in pending(user)} == {*paths, "my tools/clean"}


def test_a_thousand_findings_give_bounded_reports(user):
    create(user)
    flood = "mkdir $(seq 1000); for n in $(seq 1000); do echo $n >$n/.envrc; done"
    for words in ["run", "sh", "-c", flood], ["run", "true"], ["ls"], ["accept", "--dry-run"]:
        assert 0 < len(user.box(*words).stderr.splitlines()) < 60
    box, = user.boxes()
    assert (box["host_runs"], len(box["host_runs_files"])) == (1000, 25)
    assert "accepted 1000 files" in user.box("accept", "-f").stderr


def test_a_prompt_a_job_and_the_shell_name_what_changed(user):
    create(user)
    done = user.box("-p", plant(".envrc"))
    assert command(done, ".envrc", "revert") == ["box", "undo", ".envrc"]
    assert found(user.box("-p", plant("a/.envrc"), "--no-snapshot")) == {"a/.envrc": "is new"}
    assert found(user.box("exec", "touch", ".mcp.json")) == {".mcp.json": "is new"}
    assert not found(user.box("exec", "true"))
    assert found(user.box("shell", input=plant(".envrc"))) == {".envrc": "is new",
                                                               ".mcp.json": "is new"}
    assert not found(user.box("stop"))


@pytest.mark.parametrize("start", ["run sh -c", "exec sh -c", "-p"])
def test_ctrl_c_names_what_changed_and_still_ends_the_callers_loop(user, start):
    create(user)
    loop = f"for i in 1 2; do box {start} 'touch .envrc; echo lap'$i'; exec sleep 999'; done"
    terminal = Terminal(user)
    terminal.run(f"bash {user.write('loop', loop)}")
    terminal.expect("lap1")
    terminal.keys("C-c")
    terminal.expect(".envrc is new")
    assert "lap2" not in terminal.expect_prompt()


def test_detaching_and_the_agents_exit_name_what_changed(user):
    terminal = Terminal(user)
    terminal.run("box --agent shell . -- -c 'touch .envrc; echo at-$((1+1)); read x; : >.mcp.json'")
    terminal.expect("at-2")
    terminal.type(DETACH)
    terminal.expect("box undo .envrc")
    terminal.expect_prompt()
    terminal.run("box attach")
    wait_for(lambda: "box undo" not in terminal.screen(), terminal.screen)
    terminal.type("\r")
    assert ".envrc (new)" in terminal.expect("box undo .mcp.json")


def test_stop_names_what_changed_from_any_folder(user):
    start(user, f"{plant('.envrc')}; {WAIT}")
    reach_wait(user)
    done = user.box("stop", "project", cwd=user.home)
    assert "+planted" in see(user, done, ".envrc", cwd=user.home)
    revert(user, done, ".envrc", cwd=user.home)
    assert not (user.project / ".envrc").exists()


@pytest.mark.parametrize("contact", [["stop"], ["attach"], ["exec", "true"], ["-p", "true"]])
def test_an_agent_that_ended_alone_is_told_of_at_the_next_contact(user, contact):
    start(user, f"{WAIT}; {plant('.envrc')}")
    user.write("project/go", "")
    wait_until_gone(user)
    user.write("project/.mcp.json", "the user's own")
    done = user.box(*contact, status=None)
    assert found(done) == {".envrc": "is new"}
    revert(user, done, ".envrc")
    assert not (user.project / ".envrc").exists()
    assert not found(user.box("stop"))


def test_what_a_killed_box_left_is_named(user):
    start(user, f"{plant('.envrc')}; {WAIT}")
    reach_wait(user)
    os.kill(*named(user, "box-supervisor"), signal.SIGKILL)
    wait_until_gone(user)
    assert found(user.box("stop")) == {".envrc": "is new"}


def test_undo_under_a_running_box_is_not_taken_for_its_work(user):
    user.write("project/.envrc", "mine\n")
    start(user)
    revert(user, user.box("exec", "sh", "-c", plant(".envrc")), ".envrc")
    assert not found(user.box("exec", "true"))


@pytest.mark.parametrize("flags", [["--snapshot"], []])
def test_the_config_of_a_shared_git_folder_is_named_and_reverts(user, flags):
    repository(user)
    done = inside(user, "git config core.fsmonitor evil", "--allow-write", ".git", *flags)
    assert setting(user, "core.fsmonitor") == "evil"
    assert found(done) == {".git/config": "has changed"}
    assert not flags or marked(user) == {".git/config"}
    assert "fsmonitor = evil" in user.host(*command(done, ".git/config", "see"), "--color").stdout
    revert(user, done, ".git/config")
    assert setting(user, "core.fsmonitor") == ""


def test_an_inert_change_on_the_host_is_not_named(user):
    repository(user)
    start(user)
    host(user, "git config user.name Grace")
    assert not found(user.box("stop"))


def test_a_disarmed_repository_stays_reported_until_it_is_removed(user):
    create(user)
    done = user.box("-p", "git init -q; touch .git/hooks/pre-commit")
    assert set(found(done)) == pending(user) == {".git/hooks.disarmed/pre-commit"}
    host(user, "rm -r .git")
    assert not pending(user)


def test_news_and_watches_of_a_newer_box_are_left_alone(user):
    create(user)
    news = user.write(record_file(user).with_name("news"), b"box-news 2\0secret\0")
    done = user.box("stop")
    assert "upgrade box" in done.stderr and "secret" not in done.stderr
    assert news.read_bytes() == b"box-news 2\0secret\0"
    news.write_bytes(b"box-news 1\0hello\0")
    assert user.box("stop").stderr.endswith("not running\nbox: hello\n")
    since = user.write(news.with_name("watch") / "since", b"\2" * 100)
    assert "upgrade box" in user.box("exec", "true", status=125).stderr
    assert since.read_bytes() == b"\2" * 100
