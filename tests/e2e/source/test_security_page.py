"""The security pages name tests that exist, and exactly the helper's code that runs as root."""

import re

from harness.source import read_source, read_sources

FAILING_MACROS = {"fail", "fail_errno"}
NOT_CALLS = {"if", "for", "while", "switch", "return", "sizeof", *FAILING_MACROS}
# In these functions, root is gone after this call.
LAST_AS_ROOT = {"main": "setuid_enter(", "setuid_enter": "setresuid("}


def test_each_promise_names_a_test_that_exists():
    tests = "".join(read_sources("tests/**/test_*.py").values())
    named = set(re.findall(r"`(test_\w+)`", "".join(read_sources("docs/**/*.md").values())))
    assert named - set(re.findall(r"^def (test_\w+)", tests, re.M)) == set()
    promises = read_source("docs/internals/security-tests.md")
    rows = re.findall(r"^\| .*\n(?!\|-)", promises, re.M)
    assert rows and [row for row in rows if "`test_" not in row] == []


def functions(sources):
    """Each function's file and lines, without comments and strings."""
    found = {}
    for file, text in sources.items():
        code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", text, flags=re.S)
        for match in re.finditer(r"^\w[^;{(\n]*?(\w+)\([^;{]*\)\n\{\n(.*?)^\}", code, re.S | re.M):
            found[match[1]] = file, match[2].splitlines()
    return found


def root_code(sources):
    """Follows the calls from main until root is given up: each function's file and calls."""
    known = functions(sources)
    found, waiting = {}, ["main"]
    while waiting:
        name = waiting.pop()
        file, lines = known[name]
        if name in LAST_AS_ROOT:
            lines = lines[:1 + [LAST_AS_ROOT[name] in line for line in lines].index(True)]
        words = set(re.findall(r"(\w+)\(", "\n".join(lines)))
        calls = words - NOT_CALLS
        if words & FAILING_MACROS:
            calls.add("fail_with")
        found[name] = file, calls
        waiting += calls & known.keys() - found.keys()
    return found


def test_the_guide_names_each_function_and_call_that_runs_as_root():
    guide = read_source("docs/internals/helper.md")
    rows = re.findall(r"^\| `(helper/\S+)` \| `(\w+)` \|([^|]*)\|", guide, re.M)
    told = {name: (file, set(re.findall(r"`(\w+)`", calls))) for file, name, calls in rows}
    sources = read_sources("helper/*.c")
    assert told == root_code(sources)
    assert not [file for file, text in sources.items() if "constructor" in text]
    sources["helper/setuid.c"] = sources["helper/setuid.c"].replace("fork()", "fd_copy()")
    assert "fd_copy" in root_code(sources)
