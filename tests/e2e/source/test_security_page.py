"""docs/security.md names tests that exist, and exactly the helper's lines that run as root."""

import re
from pathlib import Path

import pytest

from harness import as_root

SOURCE = Path(__file__).resolve().parents[3]
NOT_CALLS = {"if", "for", "while", "switch", "return", "sizeof", "MUST", "fail", "fail_errno"}


def read(pattern):
    with as_root():  # the tree may be closed to the tests' user
        return {str(path.relative_to(SOURCE)): path.read_text() for path in SOURCE.glob(pattern)}


@pytest.fixture
def page():
    return read("docs/security.md")["docs/security.md"]


def test_each_promise_names_a_test_that_exists(page):
    tests = "".join(read("tests/**/test_*.py").values())
    named = set(re.findall(r"`(test_\w+)`", page))
    assert named - set(re.findall(r"^def (test_\w+)", tests, re.M)) == set()
    promises = page.split("\n## Promises\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (?!Promise ).*", promises, re.M)
    assert rows and [row for row in rows if "`test_" not in row] == []


def test_each_link_leads_to_a_heading(page):
    pages = read("docs/*.md")
    links = re.findall(r"\]\(([\w.-]+\.md)#([\w-]+)\)", page)
    assert links
    for name, anchor in links:
        headings = re.findall(r"^#+ (.*)", pages[f"docs/{name}"].lower(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def functions(sources):
    """Each function's file, first line and lines, without comments and strings."""
    found = {}
    for file, text in sources.items():
        code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', lambda m: "\n" * m[0].count("\n"), text,
                      flags=re.S)
        for match in re.finditer(r"^\w[^;{(\n]*?(\w+)\([^;{]*\)\n\{\n.*?^\}", code, re.S | re.M):
            found[match[1]] = file, code.count("\n", 0, match.start()) + 1, match[0].splitlines()
    return found


def root_lines(sources):
    """Follows the calls from main until root is given up: each function's lines and calls."""
    known, last_call = functions(sources), {"main": "setuid_enter(", "setuid_enter": "setresuid("}
    account, waiting = {}, ["main"]
    while waiting:
        name = waiting.pop()
        file, first, lines = known[name]
        if name in last_call:
            lines = lines[:1 + [last_call[name] in line for line in lines].index(True)]
        words = set(re.findall(r"(\w+)\(", "\n".join(lines).split("{", 1)[1]))
        calls = words - NOT_CALLS | ({"fail_with"} if words & {"MUST", "fail", "fail_errno"}
                                     else set())
        account[name] = f"{file}:{first}-{first + len(lines) - 1}", calls
        waiting += calls & known.keys() - account.keys()
    return account


def test_the_guide_names_each_line_and_call_that_runs_as_root(page):
    rows = re.findall(r"^\| `(helper/\S+)` \| `(\w+)` \|([^|]*)\|", page, re.M)
    told = {name: (lines, set(re.findall(r"`(\w+)`", calls))) for lines, name, calls in rows}
    sources = read("helper/*.c")
    assert told == root_lines(sources)
    assert not [file for file, text in sources.items() if "constructor" in text]
    sources["helper/setuid.c"] = sources["helper/setuid.c"].replace("fork()", "fd_copy()")
    assert "fd_copy" in root_lines(sources)
