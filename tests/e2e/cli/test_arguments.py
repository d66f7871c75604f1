"""The command line: what it takes, and how it refuses the rest."""

import pytest

from harness.boxes import create, only_box


@pytest.mark.parametrize("argv, status, words", [
    (["--hmoe"], 2, "unknown option --hmoe"),
    (["--detch"], 2, "did you mean --detach?"),
    (["-Z"], 2, "unknown option -Z"),
    (["--agent"], 2, "needs a value"),
    (["--home=yes"], 2, "takes no value"),
    (["-b", "a", "-b", "b"], 2, "given twice"),
    (["-l", "-a"], 2, "two commands"),
    (["ls", "-H"], 2, "takes no --home"),
    (["ls", "extra"], 2, "too many arguments, from 'extra' on"),
    (["-d", "-b", "a", "."], 2, "named twice"),
    (["stop", "-b", "a", "b"], 2, "named twice"),
    (["rm"], 2, "name the box"),
    (["send"], 2, "usage"),
    (["kill", "-s", "STOP", "1"], 2, "TERM"),
    (["stpo"], 1, "did you mean `box stop`?"),
    (["rnu"], 1, "did you mean `box run`?"),
    (["shel"], 1, "did you mean `box shell`?"),
    (["rnu", "true"], 2, "'rnu' is no command and no folder; did you mean `box run`?"),
    (["exce", "ls", "-la"], 2, "did you mean `box exec`?"),
    (["dif", "--patch"], 2, "did you mean `box diff`?"),
    (["shop", "-a", "--hmoe"], 2, "unknown option --hmoe"),
    (["-d", ""], 1, "empty"),
    (["rm", "-f", ""], 1, "empty"),
    (["-d", "/etc/passwd"], 1, "not a folder"),
    (["exec"], 125, "usage"),
    (["--timeout", "soon", "exec", "true"], 125, "number of seconds"),
    (["-p", " "], 125, "empty"),
    (["-d", "\033[2J"], 1, r"\x1b[2J"),
])
def test_bad_usage_is_named_and_changes_nothing(user, argv, status, words):
    done = user.box(*argv, status=status)
    assert words in done.stderr and not done.stdout
    assert not list(user.project.iterdir())


@pytest.mark.parametrize("argv", [
    ["exec", "-b", "project", "-e", "A=1"], ["-bproject", "--env=A=1", "exec"],
    ["--box=project", "exec", "-eA=1", "--"]])
def test_options_stand_in_any_order_and_form(user, argv):
    create(user)
    assert user.box(*argv, "printenv", "A", cwd="/").stdout == "1\n"


def test_a_folder_is_not_taken_for_a_mistyped_command(user):
    (user.project / "shop").mkdir()
    assert "unknown option --hmoe" in user.box("shop", "--hmoe", status=2).stderr


def test_what_follows_the_command_is_its_own(user):
    create(user)
    words = ["--json", "-h", "--", "", "$(x) *", "ls"]
    assert user.box("exec", "printf", "%s\n", *words).stdout.splitlines() == words


def test_a_command_wins_over_a_folder_of_its_name(user):
    (user.project / "ls").mkdir()
    assert "no boxes" in user.box("ls").stderr
    user.box("-d", "--agent", "shell", "./ls")
    assert only_box(user)["name"] == "ls"


@pytest.mark.parametrize("path", [".", "~other"])
def test_a_deleted_current_folder_is_named(user, path):
    done = user.host("sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; box -d "$0"', path, status=1)
    assert "no longer exists" in done.stderr


def test_output_that_cannot_be_written_is_an_error(user):
    with open("/dev/full", "w") as full:
        assert "cannot write" in user.box("ls", "--json", stdout=full, status=1).stderr
