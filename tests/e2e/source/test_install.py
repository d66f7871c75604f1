"""Installing, the completions and the manuals."""

import os
import re
import shutil
import subprocess

import pytest

from harness import Terminal, as_root
from harness.host import BUILD, SOURCE


def make(*argv):
    with as_root():
        subprocess.run(["make", "-C", SOURCE, f"BUILD={os.path.relpath(BUILD, SOURCE)}", *argv],
                       check=True, capture_output=True)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_and_uninstall_respect_prefix_and_destdir(user):
    root = user.top / "staged root"
    make("install", f"DESTDIR={root}", "PREFIX=/opt/x")
    assert files(root) >= {"opt/x/bin/box", "opt/x/libexec/box/box-helper",
                           "opt/x/share/man/man1/box.1", "opt/x/share/man/man1/box-helper.1"}
    assert '"/opt/x/libexec/box/box-helper"' in \
        (root / "opt/x/share/box/box-helper.apparmor").read_text()
    assert not (root / "opt/x/libexec/box/box-helper").stat().st_mode & 0o4000
    assert user.host(root / "opt/x/bin/box", "run", "pwd").stdout == "/work\n"
    make("uninstall", f"DESTDIR={root}", "PREFIX=/opt/x")
    assert files(root) == set()


def test_boxes_work_with_the_setuid_helper(user):
    prefix = user.top / "setuid"
    make("install-setuid", f"PREFIX={prefix}")
    box = prefix / "bin/box"
    assert (prefix / "libexec/box/box-helper").stat().st_mode & 0o4000
    user.write("visible", "text")
    assert user.host(box, "run", "-H", "cat", user.home / "visible").stdout == "text"
    user.host(box, "-d", ".")
    assert user.host(box, "exec", "whoami").stdout == "tester\n"
    user.host(box, "stop")
    assert not {"box-init", "box-helper"} & set(user.processes().values())


def test_a_moved_prefix_and_a_link_to_box_work(user):
    moved = shutil.copytree(user.prefix, user.home / "some where")
    (user.home / "link").symlink_to(moved / "bin/box")
    assert user.host(user.home / "link", "run", "pwd").stdout == "/work\n"


def test_a_box_cannot_change_the_programs_that_the_host_runs(user):
    built = shutil.copytree(user.prefix, user.project / "build")
    attack = "echo >> build/libexec/box/box-menu || mv build/bin/box x || mv build y"
    user.host(built / "bin/box", "run", "sh", "-c", attack, status=1)
    user.sh(attack)


def test_the_programs_are_hardened(user):
    for program in [user.prefix / "bin/box", *(user.prefix / "libexec/box").iterdir()]:
        headers = user.host("readelf", "-hldW", program).stdout
        assert "GNU_RELRO" in headers and re.search(r"Flags: NOW PIE", headers), program
        assert re.search(r"GNU_STACK.* RW ", headers), program


SHELLS = {
    "bash": (["bash", "--norc"], "source {0}/bash-completion/completions/box"),
    "zsh": (["zsh", "-f"], "fpath=({0}/zsh/site-functions $fpath); autoload compinit; compinit -u"),
    "fish": (["fish", "--no-config"], "source {0}/fish/vendor_completions.d/box.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_knows_commands_options_and_box_names(user, shell):
    user.box("create", user.write("web shop/file", "").parent)
    argv, load = SHELLS[shell]
    terminal = Terminal(user, *argv, columns=200)
    terminal.run(load.format(user.prefix / "share") + "; echo lo''aded")
    terminal.expect(re.compile("^loaded", re.M))
    for typed, completed in [("box scr", "box screen"), ("box exec --backg", "--background"),
                             ("box -a we", r"box -a web\ shop"), ("box --agent sh", "agent shell"),
                             ("box ps -b w", r"-b web\ shop")]:
        terminal.type(typed + "\t")
        terminal.expect(completed)
        terminal.keys("C-u")
