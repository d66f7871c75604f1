"""The checks of includes and of calls between files, which `make lint` runs."""

import sys

import pytest

from harness import as_root
from harness.host import SOURCE

TREE = {
    "scripts/layers.txt": "!helper\nbase  # the lowest\nmanager/a manager/b\ntui\n",
    "helper/helper.h": "#include <stdio.h>\n",
    "base/base.h": "",
    "manager/a/a.h": '#include "base/base.h"\n',
    "manager/b/b.h": '#include "base/base.h"\n',
    "tui/tui.h": '#include "a/a.h"\n#include "b/b.h"\n',
}


def check(user, changes, status):
    with as_root():
        script = (SOURCE / "scripts/check_includes.py").read_text()
    for path, text in {**TREE, **changes}.items():
        user.write(user.project / path, text)
    return user.host(sys.executable, "-c", script, user.project, status=status).stderr


def test_includes_that_point_down_pass(user):
    assert check(user, {"tui/main.c": '#include "tui.h"\n'}, status=0) == ""


@pytest.mark.parametrize("path, text, complaint", [
    ("base/x.c", '\n#include "a/a.h"', "base/x.c:2: includes manager/a/a.h, but manager/a is not"),
    ("base/x.c", '# include "../tui/tui.h"', "tui is not below base"),
    ("base/x.c", "#include <tui/tui.h>", "tui is not below base"),
    ("manager/a/x.c", '#include "b/b.h"', "manager/b is not below manager/a"),
    ("helper/x.c", '#include "base/base.h"', "helper stands alone"),
    ("tui/x.c", '#include "helper/helper.h"', "helper stands alone"),
    ("manager/new/x.c", "", "its folder has no layer"),
    ("scripts/layers.txt", TREE["scripts/layers.txt"] + "base\n", "base is listed twice"),
    ("scripts/layers.txt", TREE["scripts/layers.txt"] + "registry\n", "registry has no source")])
def test_a_wrong_include_or_layer_fails(user, path, text, complaint):
    assert complaint in check(user, {path: text}, status=1)


@pytest.mark.parametrize("order", ["manager/a manager/b", "manager/a\nmanager/b",
                                   "manager/b\nmanager/a"])
def test_no_order_of_layers_lets_a_cycle_pass(user, order):
    cycle = {"manager/a/x.c": '#include "b/b.h"', "manager/b/x.c": '#include "a/a.h"',
             "scripts/layers.txt": f"!helper\nbase\n{order}\ntui\n"}
    assert "is not below" in check(user, cycle, status=1)


@pytest.mark.parametrize("included, status", [("a/a.h", 0), ("b/b.h", 1)])
def test_a_front_end_includes_no_other_even_from_a_higher_layer(user, included, status):
    tree = {"scripts/layers.txt": "!helper\nbase\n@manager/a @manager/b\nmanager/a/sub\ntui\n",
            "manager/a/sub/x.c": f'#include "{included}"'}
    assert ("two front ends" in check(user, tree, status)) == bool(status)


def check_calls(user, sources, status):
    """Compiles the sources as the build does, and runs the check on their objects."""
    with as_root():
        script = (SOURCE / "scripts/check_calls.py").read_text()
    for path, text in sources.items():
        user.write(user.project / path, text)
        built = (user.project / "build/obj" / path).with_suffix(".o")
        built.parent.mkdir(parents=True, exist_ok=True)
        user.host("cc", "-c", "-o", built, path)
    return user.host(sys.executable, "-c", script, "build", user.project, status=status).stderr


@pytest.mark.parametrize("last_calls, status", [("", 0), ("first();", 1)])
def test_files_of_a_folder_do_not_call_each_other_in_a_circle(user, last_calls, status):
    sources = {"base/a.c": "void second(void); void first(void) { second(); }",
               "base/b.c": "void third(void); void second(void) { third(); }",
               "base/c.c": f"void first(void); void third(void) {{ {last_calls} }}"}
    assert ("c.c uses first of a.c" in check_calls(user, sources, status)) == bool(status)


@pytest.mark.parametrize("folder, status", [("manager/cli", 0), ("manager/ops/jobs", 1)])
def test_an_operation_does_not_print(user, folder, status):
    sources = {f"{folder}/a.c": '#include <stdio.h>\nvoid a(void) { puts("text"); }'}
    assert ("must not use puts" in check_calls(user, sources, status)) == bool(status)
