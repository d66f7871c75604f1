"""box create --manifest: the format, the entries, and what a manifest may reach."""

import base64
import json
import os
import re

import jsonschema
import pytest

from harness import Terminal
from harness.manifests import build, made, mode, refused, tree, write_manifest


def test_a_manifest_builds_the_workspace_and_its_box(user):
    user.write("spec/tool.sh", "#!/bin/sh\necho tool\n", 0o750)
    user.write("spec/src/deep/a.c", "int a;")
    (user.home / "spec/src/empty").mkdir()
    (user.home / "spec/src/link").symlink_to("deep/a.c")
    os.utime(user.home / "spec/src/deep/a.c", (1000, 2000))
    done = build(user, [
        {"path": "docs/é x.md", "text": "grüß\n"},
        {"path": "./bin//blob", "base64": base64.encodebytes(bytes(range(256))).decode()},
        {"path": "out", "folder": True},
        {"path": "bin/tool", "local": "tool.sh"},
        {"path": "lib", "local": "src"}], "--json", env={"GREETING": "hi"}, user_name="ada")
    assert tree(made(user)) == {
        "docs": None, "docs/é x.md": "grüß\n".encode(), "bin": None, "bin/blob": bytes(range(256)),
        "out": None, "bin/tool": b"#!/bin/sh\necho tool\n", "lib": None, "lib/deep": None,
        "lib/deep/a.c": b"int a;", "lib/empty": None, "lib/link": "deep/a.c"}
    assert mode(made(user) / "bin/tool") == 0o750
    assert (made(user) / "lib/deep/a.c").stat().st_mtime == 2000
    box, = user.boxes()
    assert json.loads(done.stdout) == {"id": box["id"], "name": "ws", "path": str(made(user))}
    assert done.stderr == "" and not list(user.home.glob(".box-draft*"))
    script = "echo $GREETING $USER $LOGNAME $(whoami) $(stat -c %U .) $(bin/tool)"
    assert user.box("exec", "-b", "ws", "sh", "-c", script).stdout == "hi ada ada ada ada tool\n"


@pytest.mark.parametrize("name", ["ada", "root", "nobody"])
def test_the_user_has_the_given_name_and_the_same_id(user, name):
    said = user.sh(f"echo $(whoami) $(id -gn) $(id -u) $(getent passwd | grep -c ^{name}:)",
                   "--user", name).stdout
    assert said.split() == [name, name, user.host("id", "-u").stdout.strip(), "1"]


def test_flags_go_over_the_manifest(user):
    build(user, [], "--user", "flag", "-e", "A=flag", env={"A": "1", "B": "2"}, user_name="ada")
    assert user.sh("echo $USER $A $B", cwd=made(user)).stdout == "flag flag 2\n"


@pytest.mark.parametrize("exists", [False, True])
def test_modes_apply_also_to_a_folder_that_later_entries_fill(user, exists):
    if exists:
        made(user).mkdir()
    user.write("spec/src/a", "a")
    build(user, [{"path": ".", "folder": True, "mode": "710"},
                 {"path": "ro", "local": "src", "mode": "0111"},
                 {"path": "ro/in", "folder": True, "mode": "0o500"},
                 {"path": "ro/in/key", "text": "", "mode": "400"},
                 {"path": "b", "local": "src/a", "mode": "777"}])
    found = [mode(made(user) / name) for name in (".", "ro", "ro/in", "ro/in/key", "ro/a", "b")]
    assert found == [0o710, 0o111, 0o500, 0o400, 0o644, 0o777]


def test_later_entries_merge_into_folders_and_replace_files(user):
    user.write("spec/one/sub/a", "one")
    user.write("spec/one/sub/b", "one")
    user.write("spec/two/sub/b", "two")
    build(user, [{"path": ".", "local": "one"}, {"path": ".", "local": "two"},
                 {"path": "sub/c", "text": "old"}, {"path": "sub/c", "text": "new"}])
    assert tree(made(user)) == {"sub": None, "sub/a": b"one", "sub/b": b"two", "sub/c": b"new"}


@pytest.mark.parametrize("entries, cause", [
    ([{"path": "../x", "text": ""}], "cannot leave the workspace"),
    ([{"path": "a/../../x", "folder": True}], "cannot leave the workspace"),
    ([{"path": "/tmp/x", "text": ""}], "is absolute"),
    ([{"path": "~/x", "text": ""}], "names your home"),
    ([{"path": ".box/id", "text": ""}], "box's own"),
    ([{"path": "a/.BOX", "folder": True}], "box's own"),
    ([{"path": "a/" * 300, "folder": True}], "folders deep"),
    ([{"path": ".", "text": ""}], "needs a name"),
    ([{"path": ".", "local": "manifest.json"}], "needs a name"),
    ([{"path": "a", "text": ""}, {"path": "a/b", "text": ""}], "entry 2 (a/b): 'a' is a file"),
    ([{"path": "a/b", "text": ""}, {"path": "a", "text": ""}], "is a folder already"),
    ([{"path": "a"}], "say what it holds"),
    ([{"path": "a", "text": "", "folder": True}], "do not go together"),
    ([{"path": "a", "content": ""}], 'did you mean "text"'),
    ([{"path": "a", "git": ".", "branch": "x"}], 'did you mean "ref"'),
    ([{"pth": "a", "text": ""}], 'did you mean "path"'),
    ([{"path": "a", "text": "", "mode": 644}], "in quotes"),
    ([{"path": "a", "text": "", "mode": "4755"}], "setuid"),
    ([{"path": "a", "base64": "a!b="}], "not base64"),
    ([{"path": "a", "base64": "abcde"}], "cut short"),
    ([{"path": "a", "local": "missing"}], "No such file"),
    ([{"path": "a", "archive": "https://www.example.com/a.tar"}], "download the file"),
    ([{"path": "a", "git": "git@www.example.com:a.git"}], "no ssh keys"),
    ([{"path": "a", "git": ".", "ref": "--force"}], "branch or tag")])
def test_a_bad_entry_is_named_with_its_cause(user, entries, cause):
    assert cause in refused(user, entries)


@pytest.mark.parametrize("text, cause", [
    ("", "is empty"),
    ('{\n"entry": []}', ':2: unknown key "entry"'),
    ('{\n"Entries": []}', 'did you mean "entries"'),
    ('{"limits": {"member": 1}}', 'did you mean "members"'),
    ('{"no_sandbox": true}', "give `box create` the flag --no-sandbox"),
    ('{"user": "a:b"}', "not a name"),
    ('{"future": 1,\n"version": 2}', ":2: this manifest is of format 2, for a newer box"),
    ('{"entries": [\n{"path": "a" "text": ""}]}', ":2: expected a comma"),
    pytest.param(" " * (17 << 20), "over 16 MiB", id="huge")])
def test_a_bad_manifest_is_named_with_its_cause(user, text, cause):
    assert cause in refused(user, text)


def test_a_manifest_as_people_save_it_works(user):
    build(user, '\ufeff// mine\r\n{"entries": [\r\n{"path": "a", "text": "b",}, /* c */],\r\n}')
    assert tree(made(user)) == {"a": b"b"}


@pytest.mark.parametrize("script", ["cat m | box create --manifest - ws",
                                    "box create --manifest /dev/fd/7 ws 7<m",
                                    "box create --manifest <(cat m) ws"])
def test_a_manifest_from_a_descriptor_has_no_folder_to_take_files_from(user, script):
    user.write("data", "local")
    user.write("m", json.dumps({"entries": [{"path": "a", "local": "data"}]}))
    assert "needs a grant" in user.host("bash", "-c", script, cwd=user.home, status=1).stderr
    user.host("bash", "-c", script.replace("create", "create --allow-read data"), cwd=user.home)
    assert tree(made(user)) == {"a": b"local"}


def test_no_entry_is_written_through_a_link_of_an_earlier_one(user):
    outside = user.write("outside/file", "mine").parent
    user.write("spec/later/out/new", "")
    (user.home / "spec/links").mkdir()
    (user.home / "spec/links/out").symlink_to(outside)
    (user.home / "spec/links/file").symlink_to(outside / "file")
    first = {"path": ".", "local": "links"}
    for second in ({"path": "out/new", "text": ""}, {"path": "out", "folder": True, "mode": "777"},
                   {"path": ".", "local": "later"}, {"path": "out/a/b", "local": "later"}):
        assert "'out' is a link" in refused(user, [first, second])
    build(user, [first, {"path": "file", "text": "theirs", "mode": "600"}])
    assert tree(made(user)) == {"out": str(outside), "file": b"theirs"}
    assert tree(outside) == {"file": b"mine"} and mode(outside / "file") == 0o644


@pytest.mark.parametrize("kind", ["local", "archive", "git"])
def test_a_source_cannot_lie_outside_the_manifests_folder(user, kind):
    user.write("spec-other/file", "private")
    user.write("spec/file", "")
    (user.home / "spec/link").symlink_to("../spec-other")
    for source in "../spec-other", "~/spec-other/file", "link/file":
        assert "outside the manifest's folder" in refused(user, [{"path": "a", kind: source}], "-f")


def test_a_grant_of_the_caller_opens_a_source(user):
    user.write("other/file", "shared")
    build(user, [{"path": "a", "local": "../other/file"}], "--allow-read", user.home / "other")
    assert tree(made(user)) == {"a": b"shared"}


def test_secrets_and_denied_paths_stay_out_of_a_copy(user):
    user.write(".ssh/id_ed25519", "key")
    user.write("notes/open", "open")
    user.write("notes/closed", "closed")
    user.write(".config/box/config.json", '{"deny_read": ["~/notes/closed"]}')
    key = [{"path": "a", "local": "~/.ssh/id_ed25519"}]
    assert "holds secrets" in refused(user, key, "-f", "--allow-read", "~", folder=".")
    refused(user, [{"path": "a", "local": "notes/closed"}], folder=".")
    build(user, [{"path": ".", "local": "."}], folder=".")
    assert set(tree(made(user)).values()) & {b"key", b"open", b"closed"} == {b"open"}
    build(user, key, "--allow-read", "~/.ssh", name="second")
    assert tree(user.home / "second") == {"a": b"key"}


def test_a_project_is_copied_without_its_box_and_its_sockets(user):
    user.write("spec/src/file", "a")
    os.mkfifo(user.home / "spec/src/fifo")
    user.box("create", user.home / "spec/src")
    assert "secrets" in build(user, [{"path": "a", "local": "src/.box"}], status=1).stderr
    assert "left out" in build(user, [{"path": "copy", "local": "src"}]).stderr
    assert os.listdir(made(user) / "copy") == ["file"]


def test_grants_need_approval_and_then_hold(user):
    user.write("data/file", "data")
    cache = user.write("cache/old", "").parent
    entries = [{"path": "a", "local": "../data/file"}]
    grants = {"allow_read": ["../data"], "allow_write": "~/cache"}
    said = refused(user, entries, "--allow-read", cache, **grants)
    assert f"--allow-read {user.home}/data" in said and f"--allow-write {cache}" in said
    build(user, entries, "-f", **grants)
    script = f"cat a {user.home}/data/file; touch {cache}/new; ! touch {user.home}/data/new"
    assert user.box("exec", "-b", "ws", "sh", "-ec", script).stdout == "datadata"
    assert (cache / "new").exists()


def test_a_grant_within_the_callers_needs_no_question_unless_it_gives_more(user):
    user.write("data/file", "")
    user.write(".ssh/id_ed25519", "key")
    assert "THIS HOLDS SECRETS" in refused(user, [], "--home", allow_read=["~/.ssh"])
    assert "add -f" in refused(user, [], "--allow-write", "~/data", allow_write=["~/data/file"])
    assert build(user, [], "--home", allow_read=["~/data"]).stderr == ""


@pytest.mark.parametrize("answer", ["y", "n"])
def test_on_a_terminal_box_asks(user, answer):
    user.write("data/file", "")
    path = write_manifest(user, [], allow_write=["~/data"])
    terminal = Terminal(user)
    terminal.run(f"box create --manifest {path} ~/ws; echo status $?")
    terminal.expect("Allow this?")
    terminal.run(answer)
    terminal.expect("status 0" if answer == "y" else "status 1")
    assert made(user).exists() == (answer == "y")


def test_the_manual_and_the_schema_agree_with_the_parser(user):
    schema = json.loads((user.prefix / "share/box/manifest.schema.json").read_text())
    manual = (user.prefix / "share/man/man5/box-manifest.5").read_text()
    documented = set(re.findall(r"[\w$]+", " ".join(re.findall(r"^\.It Va (.*)", manual, re.M))))
    validator = jsonschema.Draft202012Validator(schema)
    values = True, False, 0, 1, 1.5, "", "0755", "4755", "..", {"A": "b"}, [], [1], None
    levels = [(schema, lambda keys: keys),
              (schema["properties"]["limits"], lambda keys: {"limits": keys})]
    for start in {"text": ""}, {"git": "r"}, {"archive": "a"}, {}:
        levels.append((schema["$defs"]["entry"],
                       lambda keys, start=start: {"entries": [{"path": "p", **start, **keys}]}))

    def complaint(manifest):
        # The missing profile ends the command as soon as the manifest has been read.
        said = user.box("create", "--manifest", "-", "--profile", "missing", made(user),
                        input=json.dumps(manifest), status=1).stderr
        return "" if "no profile 'missing'" in said else said

    for level, wrap in levels:
        keys = set(level["properties"])
        assert keys == set(complaint(wrap({"?" * 9: 1})).split("here are ")[1].strip().split(", "))
        assert keys <= documented
        for key in keys:
            for value in values:
                manifest = wrap({key: value})
                assert validator.is_valid(manifest) == (not complaint(manifest)), manifest
