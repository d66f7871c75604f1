"""The check that includes point one way, which `make lint` runs, and the helper's size."""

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


def test_the_helper_stays_small_enough_to_read():
    with as_root():
        lines = sum(path.read_text().count("\n") for path in (SOURCE / "helper").glob("*.[ch]"))
    assert 0 < lines <= 1500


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
