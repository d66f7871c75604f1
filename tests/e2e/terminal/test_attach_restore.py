"""After a re-attach, tmux holds the same as it does for the program run bare."""

import re

import pytest

from harness import Terminal, wait_for
from harness.attach import DETACH, expect_same, expect_screen, shell_agent

SAMPLE = "".join(
    f"{n} \033[1;31mred\033[m \033[2;3mdim\033[m \033[38;5;{n}mindexed\033[m "
    f"\033[48;2;{n};20;30mtrue\033[m \033[4:3m\033[58:5:9mcurly\033[m 漢字 e\u0301 🚀"
    f"{' and so on' * (n % 7 * 3)}.\n" for n in range(120))
SOURCE = "".join(f'int f{n}(void) {{ return puts("漢字 {n}"); }} /* note */\n' for n in range(200))

# The command, then what is typed with what shows that it has been taken.
PROGRAMS = {
    "shell": ("PS1='inner% ' exec bash --norc", [
        ("", "inner%"), ("cat sample\r", "119 red"), ("echo half typed\x02\x02", "half typed")]),
    "less": ("exec less -R sample", [("", "0 red"), ("/^77\r", "79 red")]),
    "vim": ("exec vim -u NONE -i NONE -n -N -c 'syntax on | set nu mouse=a cul ls=2' source.c", [
        ("", "f1("), ("90Gwwinew", "new"), ("\x0f:vsplit\r", re.compile(r"source.c.*source.c"))]),
    "fzf": ("seq 5000 | fzf --border", [("", "5000/5000"), ("123", " 32/5000")]),
    "inline fzf": ("echo above; seq 5000 | fzf --height 12", [
        ("", "5000/5000"), ("999", " 5/5000")]),
}


def side_by_side(user, name):
    """Runs a program bare and in a box, and detaches from the box."""
    user.write(user.project / "sample", SAMPLE)
    user.write(user.project / "source.c", SOURCE)
    script, steps = PROGRAMS[name]
    bare = Terminal(user, "bash", "-c", script)
    boxed = Terminal(user, "sh", "-c", 'box "$@" 2>/dev/null; echo left; cat', "sh",
                     *shell_agent(script))
    for typed, shown in steps:
        for terminal in bare, boxed:
            if typed:
                terminal.type(typed)
            terminal.expect(shown)
    expect_same(bare, boxed)
    boxed.type(DETACH)
    boxed.expect("left")
    return bare


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_reattach_restores_the_screen_cursor_and_modes(user, name):
    bare = side_by_side(user, name)
    expect_same(bare, Terminal(user, "box", "attach"))


@pytest.mark.parametrize("columns, rows", [(61, 19), (140, 45)])
@pytest.mark.parametrize("name", ["shell", "less", "vim", "fzf"])
def test_a_reattach_at_another_size_matches_a_resize(user, name, columns, rows):
    bare = side_by_side(user, name)
    bare.resize(columns, rows)
    expect_same(bare, Terminal(user, "box", "attach", columns=columns, rows=rows))


def test_wrapped_lines_are_still_one_line_after_a_reattach(user):
    bare = side_by_side(user, "shell")
    narrow = Terminal(user, "box", "attach", columns=47)
    expect_same(bare, narrow, lambda terminal: terminal.screen("-J", "-S", "-").split("\n")[:121])


def test_the_screen_behind_the_alternate_one_is_restored(user):
    user.write(user.project / "sample", SAMPLE)
    script = "cat sample; printf before; less -RPs/paging sample; echo after; exec cat"
    bare = Terminal(user, "bash", "-c", script)
    user.box(*shell_agent(script, "-d"), env={"TERM": "tmux-256color"})
    expect_screen(user, "paging")
    boxed = Terminal(user, "box", "attach")
    for terminal in bare, boxed:
        terminal.expect("paging")
        terminal.type("q")
        terminal.expect("beforeafter")
    expect_same(bare, boxed)


def test_the_history_and_early_modes_outlast_a_flood(user):
    user.box(*shell_agent(r"printf '\033[?1002h\033=\033[?25l\033]2;early\007\033[32m'; "
                          "seq 3000000; exec cat", "-d"))
    expect_screen(user, "3000000")
    terminal = Terminal(user, "box", "attach")
    terminal.expect("3000000")
    lines = terminal.screen("-S", "-").split()
    assert len(lines) > 10000
    assert lines == [str(number) for number in range(3000001 - len(lines), 3000001)]
    assert terminal.screen("-e").startswith("\033[32m")
    modes = "#{mouse_button_flag} #{keypad_flag} #{cursor_flag} #{pane_title}"
    wait_for(lambda: terminal.show(modes) == "1 1 0 early", lambda: terminal.show(modes))


def test_a_program_that_starts_low_on_the_screen_and_asks_for_its_row_is_restored(user):
    user.write(user.project / "ask", r"""printf 'title\n'; IFS='[;' read -rsdR -p $'\e[6n' _ row _
printf '\e[%d;5Hplaced' $((row + 1)); exec cat""")
    terminal = Terminal(user)
    terminal.run("seq 12; box --agent shell . -- ask")
    rows = terminal.expect("placed").splitlines()
    again = Terminal(user, "box", "attach").expect("placed").splitlines()
    assert again[rows.index("title"):] == rows[rows.index("title"):]
