"""The SDK as its users get it: a wheel in a clean venv, which runs the examples in the docs."""

import re
import shutil
import zipfile

import pytest

from harness import User
from harness.host import SOURCE, as_root

EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
EXAMPLES = [pytest.param(code, id=f"{page.stem}-{number}")
            for page in (SOURCE / "docs/sdk.md", SOURCE / "README.md")
            for number, code in enumerate(EXAMPLE.findall(page.read_text()))]


@pytest.fixture(scope="module")
def home():
    """Holds the wheel, and the venv that it is installed in."""
    builder = User()
    with as_root():
        shutil.copytree(SOURCE / "sdk/python", builder.top / "source")
    builder.host("cp", "-r", builder.top / "source", "source")
    pip = "python3", "-m", "pip"
    builder.host(*pip, "wheel", "--no-index", "--no-build-isolation", "-w", builder.home,
                 "./source")
    builder.host("python3", "-m", "venv", "--without-pip", builder.home / "venv")
    builder.host(*pip, "--python", builder.home / "venv/bin/python", "install", "--no-index",
                 *builder.home.glob("*.whl"))
    builder.host("rm", "-r", "source")
    yield builder.home
    builder.close()


def test_the_wheel_is_pure_typed_and_needs_nothing(home):
    wheel, = home.glob("box_sandbox-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        metadata, = (name for name in archive.namelist() if name.endswith("/METADATA"))
        assert "box_sandbox/py.typed" in archive.namelist()
        assert b"Requires-Dist" not in archive.read(metadata)


def test_the_examples_are_found():
    assert len(EXAMPLES) >= 9


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_in_the_docs_runs(user, home, code):
    assert user.host(home / "venv/bin/python", "-I", "-W", "error", "-c", code).stderr == ""
