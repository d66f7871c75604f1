"""Runs each cmocka program as one test."""

import re
import shutil
from pathlib import Path

import pytest

from harness import as_root
from harness.host import BUILD

SOURCES = sorted(Path(__file__).parent.glob("*.c"))


@pytest.mark.parametrize("name", [source.stem for source in SOURCES])
def test_unit(user, name):
    with as_root():
        program = shutil.copy(BUILD / "unit" / name, user.top)
        Path(program).chmod(0o755)
    done = user.host(program, errors="replace")
    assert re.search(r"PASSED +\] [1-9]", done.stdout + done.stderr)
