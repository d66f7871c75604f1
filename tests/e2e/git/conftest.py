"""Runs a test of git with the system's git, and with the current one of scripts/install-git."""

import contextlib

import pytest

from harness import bind, unbind
from harness.host import BUILD


@contextlib.contextmanager
def using_current_git(user):
    (user.top / "mnt/git").mkdir(parents=True)
    bind(user.top / "mnt", "/mnt")
    bind(BUILD / "git", "/mnt/git", read_only=True)
    user.put_on_path("/mnt/git/bin")
    try:
        assert user.box("run", "which", "git").stdout == "/mnt/git/bin/git\n"
        yield
    finally:
        unbind("/mnt")


@pytest.fixture
def current_git(user):
    with using_current_git(user):
        yield


@pytest.fixture(params=["system", pytest.param("current", marks=pytest.mark.slow)])
def each_git(request, user):
    with using_current_git(user) if request.param == "current" else contextlib.nullcontext():
        yield request.param
