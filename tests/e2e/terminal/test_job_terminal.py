"""The PTY that a keeper makes for a job."""

import re

import pytest

from harness import Terminal
from harness.boxes import create

# The shell reads its script from its argument, so it has no descriptor of its own.
SCRIPT = "sh -c 'ls -1 /proc/$$/fd; tty; stty size </dev/tty; echo do\"\"ne'"


@pytest.mark.parametrize("command", ["run", "exec"])
def test_a_job_has_its_pty_as_its_streams_and_no_other_descriptor(user, command):
    create(user)
    terminal = Terminal(user)
    terminal.run(f"box {command} {SCRIPT}")
    output = terminal.expect("done")
    assert re.findall(r"^(\d+)\s*$", output, re.MULTILINE) == ["0", "1", "2"]
    assert "/dev/pts/0" in output and "30 100" in output
