"""Runs each containment test as an ordinary user, as root, and with the setuid helper."""

import contextlib
import os

import pytest

from harness import as_root
from harness.containment import Box
from harness.servers import use_setuid_helper


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_setup(item):
    is_root = hasattr(item, "callspec") and item.callspec.params.get("role") == "root"
    with as_root() if is_root else contextlib.nullcontext():
        yield


pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


@pytest.fixture(params=["user", "root", "setuid"])
def role(request, user):
    """Who calls box. The scratch home and all decoys are that caller's own."""
    assert (os.getuid() == 0) == (request.param == "root")
    if request.param == "root":
        os.chown(user.top, 0, 0)
    elif request.param == "setuid":
        use_setuid_helper(user)
    return request.param


@pytest.fixture(params=["run", "exec"])
def box(request, user, role):
    return Box(user, request.param)
