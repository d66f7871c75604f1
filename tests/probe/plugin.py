"""The pytest plugin of `make sanitize`: a sanitizer's report from any process fails the test."""

import os
import re
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from harness.host import BUILD, as_root, bind, scratch

from .exempt import EXEMPT

# These three are as in probe.h and probe.c.
OUTSIDE = Path("/tmp/.box-probe")
HEADER, SIZE = 8, 4 << 20
SHOWN = 12000

FRAME = re.compile(r"\((?:[^()]*/)?([^/()]+)\+(0x[0-9a-f]+)\)")
# The search for leaks could not be made: its process was killed meanwhile, or is a box's init,
# which cannot see a tracer outside.
NO_SEARCH = re.compile(r"==\d+==Unable to get registers from thread \d+\.\n|"
                       r"==1==(LeakSanitizer has encountered a fatal error|HINT: ).*\n")


def name_frame(frame: "re.Match[str]") -> str:
    name = {"init": "box-init", "setuid-helper": "box-helper"}.get(frame[1], frame[1])
    for folder in "bin", "libexec/box", "unit":
        if (program := BUILD / folder / name).exists():
            found = subprocess.run(["llvm-symbolizer", "--pretty-print", "--relativenames",
                                    f"--obj={program}", frame[2]], capture_output=True, text=True)
            return f"{name}: {' '.join(found.stdout.split())}"
    return frame[0]


def take_reports() -> str:
    with as_root(), open(OUTSIDE / "reports", "r+b", buffering=0) as file:
        used = int.from_bytes(file.read(HEADER), "little")
        if not used:
            return ""
        text = file.read(used).decode(errors="replace")
        file.seek(0)
        file.write(bytes(HEADER))
        return FRAME.sub(name_frame, NO_SEARCH.sub("", text)[:SHOWN])


@pytest.fixture(scope="session")
def probe_folder() -> None:
    """Each worker has its own, so a report belongs to the test that is running."""
    with as_root():
        folder = BUILD / "counters" / scratch().name
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        (folder / "reports").touch()
        (folder / "reports").chmod(0o666)
        os.truncate(folder / "reports", SIZE)
        OUTSIDE.mkdir()
    bind(folder, OUTSIDE)


@pytest.fixture(autouse=True)
def no_sanitizer_report(probe_folder: None) -> Iterator[None]:
    """Being automatic, it ends after the fixtures that end a test's processes."""
    yield
    if text := take_reports():
        pytest.fail(f"a sanitizer reported:\n{text}", pytrace=False)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    exempt = [item for item in items if {item.name, item.name.split("[")[0]} & EXEMPT.keys()]
    config.hook.pytest_deselected(items=exempt)
    items[:] = [item for item in items if item not in exempt]
