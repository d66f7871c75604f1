"""Policy files, their layers, trust, and the options that loosen or insist."""

import json
import re

import jsonschema
import pytest

from harness import Terminal

CONFIG = ".config/box/config.json"


def variable(user, *flags, **options):
    return user.sh("echo $V", *flags, **options).stdout.strip()


def test_each_layer_overrides_those_below(user):
    user.box("create", ".")
    user.write(CONFIG, '{"env": {"V": "config"}}')
    assert variable(user) == "config"
    for name in "left", "right":
        user.write(f".config/box/profiles/{name}.json", json.dumps({"env": {"V": name}}))
    user.write(CONFIG, '{"env": {"V": "config"}, "profile": ["left", "right"]}')
    assert variable(user) == "right"
    user.write("project/box.json", '{"env": {"V": "project"}}')
    user.box("trust", "-f")
    assert variable(user) == "project"
    user.box("config", "set", "env", "V=saved")
    assert variable(user) == "saved" == user.box("exec", "printenv", "V").stdout.strip()
    assert variable(user, "--env", "V=flag") == "flag"
    user.box("config", "unset", "env")
    assert variable(user) == "project"


def test_lists_add_up_and_a_deny_beats_a_later_allow(user):
    for name in "one", "two", "three":
        user.write(f"{name}/file", name)
    user.write(CONFIG, '{"allow_read": ["~/one"], "deny_read": ["~/three"], "deny_env": ["V"]}')
    done = user.sh(f"cat {user.home}/*/file; echo $V", "--allow-read", "~/two", "--allow-write",
                   "~/three", "--allow-env", "V", env={"V": "mine"})
    assert done.stdout == "onetwo\n"


def test_the_read_only_profile(user):
    user.write("project/file", "text")
    assert user.sh("cat file", "--profile", "read-only").stdout == "text"
    for path in "file", "new", user.project / "new":
        assert "Read-only" in user.sh(f"touch {path}", "--profile", "read-only", status=1).stderr
    user.box("-d", "--profile", "read-only", ".")
    user.box("exec", "touch", "/box/sessions/kept")
    user.box("exec", "touch", "new", status=1)
    assert user.boxes()[0]["modes"] == ["read-only"]
    user.sh("touch new", "--profile", "workspace")


def test_profiles_build_on_each_other_and_may_loop(user):
    user.write(".config/box/profiles/a.json", '{"profile": "b", "env": {"V": "a"}}')
    user.write(".config/box/profiles/b.json", '{"profile": ["a", "read-only"], "env": {"V": "b"}}')
    assert user.sh("echo $V; touch x", "--profile", "a", status=1).stdout == "a\n"
    assert "read-only, workspace, a, b" in user.sh("true", "--profile", "c", status=125).stderr


def test_the_list_shows_the_modes_that_a_start_would_have(user):
    user.box("create", "--x11", ".")
    user.write(CONFIG, '{"home": true}')
    assert user.boxes()[0]["modes"] == ["home", "x11"]


def test_config_shows_sets_and_unsets(user):
    user.box("create", ".")
    (user.project / "sub").mkdir()
    user.box("config", "set", "deny_read", "a", "**/.env", cwd=user.project / "sub")
    user.box("config", "set", "memory_mb", "512")
    saved = {"deny_read": ["sub/a", "**/.env"], "memory_mb": 512}
    assert json.loads(user.box("config", "--json").stdout) == saved
    for words, cause in [(["Home", "true"], 'did you mean "home"'), (["home", "yes"], "true nor"),
                         (["pids", "-1"], "option"), (["pids", "1.5"], "whole number"),
                         (["home", "true", "false"], "one value")]:
        assert cause in user.box("config", "set", *words, status=2).stderr
    assert "no profile" in user.box("config", "set", "profile", "nope", status=1).stderr
    user.box("config", "unset", "deny_read")
    assert user.box("config").stdout == "memory_mb = 512\n"


WIDE = {"allow_read": ["~/data"], "env": {"V": "set"}, "deny_read": ["hidden"], "timeout": 50}


@pytest.fixture
def wide(user):
    user.write("data/file", "data")
    user.write("project/hidden", "hidden")
    user.write("project/box.json", json.dumps(WIDE))
    return lambda: user.sh(f"cat {user.home}/data/file hidden; echo $V")


def test_box_json_only_tightens_until_it_is_trusted(user, wide):
    done = wide()
    assert done.stdout == "\n"
    assert re.search(r"not trusted.*allow_read, env.*box trust", done.stderr)
    refused = user.box("trust", status=1)
    assert "--allow-read '~/data'" in refused.stdout and "deny" not in refused.stdout
    assert "-f" in refused.stderr and wide().stdout == "\n"
    user.box("trust", "-f")
    assert wide().stdout == "dataset\n" and "trust" not in wide().stderr
    user.box("trust", "--revoke")
    assert wide().stdout == "\n"


def test_trust_is_for_one_content_at_one_path(user, wide):
    user.box("trust", "-f")
    other = user.write("other/box.json", json.dumps(WIDE)).parent
    assert variable(user, cwd=other) == ""
    user.write("project/box.json", json.dumps(WIDE) + " ")
    assert wide().stdout == "\n" and "has changed" in wide().stderr


def test_a_file_that_widens_nothing_yet_earns_no_trust(user):
    user.write("project/box.json", '{"timeout": 99, "allow_all": true}')
    said = user.box("trust").stderr
    assert "waits for trust" in said and "allow_all never comes from" in said
    user.write(CONFIG, '{"timeout": 60}')
    assert "left out (timeout)" in user.sh("true").stderr


def test_trust_points_out_the_paths_that_are_secrets(user):
    user.write(".ssh/id", "key")
    user.write("project/box.json", json.dumps({"allow_read": ["../.ssh/id", "~/data"],
                                               "volumes": ["~/.aws:/a"]}))
    lines = user.box("trust", status=1).stdout.splitlines()[1:]
    assert ["SECRETS" in line for line in lines] == [True, False, True]


def test_trust_asks_on_the_terminal(user, wide):
    terminal = Terminal(user)
    for answer, outcome, seen in ("n", "not trusted;", "\n"), ("y", "trusted, from", "dataset\n"):
        terminal.run("clear; box trust")
        terminal.expect(re.compile(r"\[y/N\]\s*\Z"))
        terminal.run(answer)
        terminal.expect(outcome)
        assert wide().stdout == seen


@pytest.mark.parametrize("key, value", [
    ("home", True), ("x11", True), ("allow_net", True), ("allow_env", ["*"]), ("timeout", 0),
    ("timeout", 99), ("volumes", ["/etc:/e"]), ("allow_write", ["/tmp"]), ("agent", "pi"),
    ("allow_nested", True), ("strict_sandbox", False), ("login", "shared"), ("detach_key", "none"),
    ("profile", ["open"])])
def test_each_widening_waits_for_trust(user, key, value):
    user.write(CONFIG, '{"timeout": 60}')
    user.write(".config/box/profiles/open.json", '{"home": true}')
    user.write("project/box.json", json.dumps({key: value}))

    def from_the_project():
        rules = json.loads(user.box("explain", "--json").stdout)["rules"]
        return [rule for rule in rules
                if rule["layer"] in ("box.json", "profile open") and rule["key"] != "profile"]

    assert not from_the_project()
    user.box("trust", "-f")
    assert from_the_project()


@pytest.mark.parametrize("key", ["allow_all", "no_sandbox"])
@pytest.mark.parametrize("direct", [True, False])
def test_the_ways_out_never_come_from_box_json(user, key, direct):
    diary = user.write("diary", "text")
    user.write(".config/box/profiles/out.json", json.dumps({key: True}))
    user.write("project/box.json", json.dumps({key: True} if direct else {"profile": "out"}))
    user.box("trust", "-f")
    assert "never comes from box.json" in user.sh(f"cat {diary}", status=1).stderr
    done = user.sh(f"echo $V >> {diary}", "--" + key.replace("_", "-"), env={"V": "!"})
    assert diary.read_text() == "text!\n" and key.replace("_", "-") in done.stderr


def test_allow_all_keeps_denials_and_its_own_processes(user):
    key, denied = user.write(".ssh/key", "key"), user.write("denied", "denied")
    done = user.sh(f"cat {key} {denied}; cat /proc/1/comm", "--allow-all", "--deny-read", denied)
    assert done.stdout == "keyinit\n"
    user.box("-d", "--allow-all", ".")
    assert user.box("exec", "ls", user.runtime / "box").stdout == ""


def test_a_box_without_sandbox_still_has_jobs_and_refuses_what_it_cannot_keep(user):
    user.box("-d", "--no-sandbox", ".")
    assert user.box("exec", "sh", "-c", "echo $PWD $HOME").stdout == f"{user.project} {user.home}\n"
    user.box("exec", "--background", "sh", "-c", "setsid sleep 1000 & wait")
    user.box("stop")
    assert "sleep" not in user.processes().values()
    for flags in ["--no-net"], ["--deny-read", "x"], ["--strict-sandbox"], ["-v", "/etc:/etc:ro"]:
        user.sh("touch ran", "--no-sandbox", *flags, status=125)
    refused = user.box("-d", "--no-sandbox", "--login", "private", status=1)
    assert "--login private" in refused.stderr
    assert not (user.project / "ran").exists()


@pytest.mark.parametrize("way", ["allow_write", "volume", "repository"])
def test_a_link_that_a_box_left_does_not_redirect_a_later_grant(user, way):
    folder = user.write("shared/inner/file", "inner").parents[1]
    diary = user.write("private/file", "diary").parent
    flags = {"allow_write": ["--allow-write", folder], "volume": ["-v", f"{folder}:{folder}:rw"],
             "repository": []}[way]
    if not flags:
        user.host("git", "init", "-q", folder)
    for target, status, seen in ("inner", 0, "inner"), (diary, 125, ""):
        user.sh(f"ln -sfn {target} {folder}/docs", *flags, cwd=user.project if flags else folder)
        done = user.sh("cat /docs/file", *flags, "-v", f"{folder}/docs:/docs", status=status)
        assert done.stdout == seen
    assert f"if you mean {diary}" in done.stderr


@pytest.mark.parametrize("plant", ["mkdir sub/.box", "mkdir sub/.box; echo $ID > sub/.box/id"])
def test_a_planted_box_folder_does_not_free_a_subfolder_from_the_rules(user, plant):
    sub = user.write("project/sub/.env", "secret").parent
    user.box("create", "--deny-read", "**/.env", ".")
    user.sh(plant, "-e", "ID=" + (user.project / ".box/id").read_text().strip())
    user.sh("cat .env", cwd=sub, status=1)
    user.box("create", "-f", sub)
    assert user.sh("cat .env", cwd=sub).stdout == "secret"


def test_a_glob_with_braces_is_refused_as_it_would_hide_nothing(user):
    assert "one glob for each" in user.sh("true", "--deny-read", "*.{pem,key}", status=125).stderr


def test_a_secret_is_granted_only_under_a_name_of_its_own(user):
    keys = user.write("dotfiles/keys/id", "key").parent
    (user.home / ".ssh").symlink_to(keys)
    (user.home / "docs").symlink_to(".ssh")
    assert user.sh("cat /k/id", "-v", "~/.ssh:/k").stdout == "key"
    assert "is a link" in user.sh("cat /k/id", "-v", "~/docs:/k", status=125).stderr


@pytest.mark.parametrize("flags", [[], ["--allow-nested"]])
def test_a_job_can_set_the_limits_of_its_children_but_not_of_init(user, flags):
    show = "prlimit --nofile --noheadings --raw -o SOFT --pid"
    done = user.sh(f"sleep 60 & for pid in 1 $!; do {show} $pid; "
                   f"prlimit --nofile=9:9 --pid $pid; {show} $pid; done; kill $!", *flags)
    init_before, init_after, _, child_after = done.stdout.split()
    assert init_after == init_before != "9" and child_after == "9"


def test_setting_a_list_names_what_it_loses(user):
    user.box("create", "--deny-read", "a", "--deny-read", "b", "-e", "V=1", ".")
    said = user.box("config", "set", "deny_read", "b", "c").stderr
    assert "no longer has 'a'" in said and "'b'" not in said
    assert user.box("config", "set", "env", "V=2").stderr == ""
    assert "no longer has 'V'" in user.box("config", "set", "env", "W=2").stderr


@pytest.mark.parametrize("name", [CONFIG, ".config/box/profiles/unused.json", "project/box.json"])
def test_doctor_finds_a_fault_in_any_policy_file(user, name):
    user.write(name, "{}")
    user.box("doctor")
    path = user.write(name, '{"timeot": 1}')
    assert f"{path}:1: unknown key" in user.box("doctor", status=1).stdout


def test_a_run_below_rules_that_it_does_not_get_says_so(user):
    user.write("project/box.json", '{"deny_read": ["**/.env"]}')
    below = user.write("project/sub/.env", "text").parent
    assert "box.json does not apply" in user.sh("cat .env", cwd=below).stderr
    user.box("create", ".")
    assert "does not apply" not in user.sh("cat .env", cwd=below, status=1).stderr


def test_a_box_cannot_remove_its_own_rules(user):
    user.write("project/box.json", '{"deny_read": ["**/.env"]}')
    for attack in "echo {} > box.json", "rm box.json", "mv box.json x":
        assert user.sh(attack, status=None).returncode != 0
    (user.project / "box.json").rename(user.home / "rules")
    (user.project / "box.json").symlink_to(user.home / "rules")
    assert "is a link" in user.sh("true", status=125).stderr


@pytest.mark.parametrize("text", [
    '\ufeff{"env": {"V": "a//b"}}', '{\r\n"env": {"V": "a//b"}\r\n}\r\n',
    '{"env": {"V": "a//b",},}',
    '// one\n{ # two\n"env": /* three\n */ {"V": "a//b"} }// end', '{\r// old\r"env":{"V":"a//b"}}',
    '{\u00a0"$schema": "x", "version": 1, "allow_read": "~", "env": {"V": "a\\/\\u002fb"}}'])
def test_files_as_people_save_them_work(user, text):
    user.write(CONFIG, text)
    assert variable(user) == "a//b"


@pytest.mark.parametrize("text", ["", " \n", "\ufeff", "// nothing yet\n"])
def test_an_empty_file_is_no_policy(user, text):
    user.write(CONFIG, text)
    user.write("project/box.json", text)
    assert user.sh("true").stderr == ""


@pytest.mark.parametrize("name", [CONFIG, "project/box.json", ".config/box/profiles/p.json"])
@pytest.mark.parametrize("text, line, cause", [
    ('{\n"home": true,\n"Deny_Read": []\n}', 3, 'did you mean "deny_read"'),
    ('{\r\n"denyRead": []}', 2, 'did you mean "deny_read"'),
    ('{"volume": []}', 1, 'did you mean "volumes"'),
    ('{\n"home": true\n"x11": true}', 2, "a comma"),
    ("{\n'home': true}", 2, "double quotes"),
    ('{\n\u201chome\u201d: true}', 2, "double quotes"),
    ('{\nhome: true}', 2, "key in double quotes"),
    ('{\n\n"home": True}', 3, "true or false"),
    ('{\n"home": "true"}', 2, "without quotes"),
    ('{\n"timeout": -1}', 2, "seconds"),
    ('{"home": true,\n"home": false}', 2, "twice"),
    ('{\n"cwd": "C:\\dir"}', 2, "backslash"),
    ('{\n"cwd": "open\n}', 2, "closing quote"),
    ('{\n/* open\n}', 2, "never closed"),
    ('{"deny_read": [\n"a"', 2, "ends"),
    ('["a"]', 1, "an object"),
    ('{"future": 1,\n"version": 2}', 2, "upgrade box"),
    ('{"cwd": "caf\xe9"}'.encode("latin-1"), 1, "UTF-8"),
    ('{"home": true}'.encode("utf-16"), 1, "UTF-16"),
    ('{"env":' + "[" * 100000, 1, "nested")], ids=lambda value: str(value)[:16])
def test_a_bad_file_gets_its_line_and_cause_and_nothing_runs(user, name, text, line, cause):
    user.write(".config/box/profiles/p.json", "{}")
    path = user.write(name, text)
    message = user.sh("touch ran", "--profile", "p", status=125).stderr
    assert f"{path}:{line}: " in message and cause in message
    assert not (user.project / "ran").exists()


def test_an_oversized_file_is_refused(user):
    user.write(CONFIG, " " * (2 << 20))
    assert "over 1 MiB" in user.sh("true", status=125).stderr


def test_strict_sandbox_fails_where_a_layer_is_missing(user):
    if any(check["status"] != "ok" for check in json.loads(user.box("doctor", "--json").stdout)
           if check["check"] == "Landlock"):
        pytest.skip("the kernel lacks Landlock ABI 9")
    user.sh("true", "--strict-sandbox")
    assert "not enforced" in user.sh("true", "--deny-write", "missing").stderr
    user.sh("true", "--deny-write", "missing", "--strict-sandbox", status=125)


def test_debug_prints_rules_and_mounts(user):
    lines = user.sh("true", "--debug", "-H").stderr
    assert "--home (flag)" in lines and "--proc /proc" in lines


def test_the_manual_and_the_schema_hold_every_key(user):
    keys = set(user.box("__complete", "--", "config", "set", "").stdout.split())
    schema = json.loads((user.prefix / "share/box/policy.schema.json").read_text())
    manual = (user.prefix / "share/man/man5/box-policy.5").read_text()
    assert keys == set(schema["properties"]) - {"$schema", "version"}
    assert keys == set(re.findall(r"\w+", " ".join(re.findall(r"^\.It Va (.*)", manual, re.M))))
    validator = jsonschema.Draft202012Validator(schema)
    for key in keys:
        for value in True, 1.5, 3, {"A": "b"}, [1], None:
            user.write(CONFIG, json.dumps({key: value}))
            accepted = "config.json:" not in user.box("explain", status=None).stderr
            assert accepted == validator.is_valid({key: value}), (key, value)
