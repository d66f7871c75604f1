"""Runs every test as an ordinary user, in namespaces with nothing but loopback."""

import asyncio
import contextlib
import signal

import pytest

from box_sandbox import AsyncSandbox, Sandbox
from harness import User, as_user, isolate
from harness.network import Internet
from harness.sdk import Awaited, acting_as
from harness.servers import serving

session_scope = contextlib.ExitStack()


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=1000, help="how many, in test_kills.py")
    parser.addoption("--seed", type=int, default=1, help="picks their moments")


def pytest_sessionstart(session):
    # Under nohup, or as a script's background job, every command would inherit these ignored.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    # The process that hands tests to workers runs none.
    if not session.config.pluginmanager.has_plugin("dsession"):
        session_scope.enter_context(isolate())


def pytest_unconfigure(config):
    session_scope.close()
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats

    def count(*kinds):
        return sum(len(stats.get(kind, [])) for kind in kinds)

    skipped = f", {count('skipped')} skipped" if count("skipped") else ""
    print(f"{count('passed')} passed, {count('failed', 'error')} failed{skipped}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup():
    with as_user():
        yield


pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


@pytest.fixture
def user():
    someone = User()
    yield someone
    someone.close()


@pytest.fixture
def internet(user):
    made = Internet(user)
    yield made
    made.close()


@pytest.fixture
def serve(internet):
    with serving(internet) as start:
        yield start


@pytest.fixture(params=["blocking", "asyncio"])
def sdk(request, user):
    """Sandbox, and then AsyncSandbox with its calls awaited."""
    with acting_as(user), contextlib.closing(asyncio.new_event_loop()) as loop:
        yield Sandbox if request.param == "blocking" else Awaited(AsyncSandbox, loop)
