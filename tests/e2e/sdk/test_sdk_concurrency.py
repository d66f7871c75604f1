"""The Python SDK among tasks, threads, signals and forks."""

import asyncio
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from box_sandbox import AsyncSandbox, Sandbox
from harness import boxes, wait_for
from harness.host import SOURCE, as_root
from harness.sdk import acting_as

STUBBORN = "trap '' TERM HUP INT; setsid sleep 600 & sleep 600"
both_kinds = pytest.mark.parametrize("lasting", [False, True])


@pytest.fixture(autouse=True)
def environment(user):
    with acting_as(user):
        yield


@pytest.fixture
def python(user):
    """Starts a program of its own that uses the SDK."""
    with as_root():
        shutil.copytree(SOURCE / "sdk/python", user.top / "sdk")
    return lambda code: user.spawn("python3", "-c", "from box_sandbox import *\n" + code,
                                   env={"PYTHONPATH": user.top / "sdk"})


async def sandbox(user, lasting, options=None):
    return await AsyncSandbox.open(user.project, options) if lasting else \
        AsyncSandbox.create(options)


async def until(condition):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.01)
    raise AssertionError("gave up waiting")


@both_kinds
def test_200_calls_at_once_each_get_their_own_output(user, lasting):
    async def main():
        sb = await sandbox(user, lasting)
        return await asyncio.gather(*(
            sb.sh(f"cat; echo err{n} >&2; exit {n}", input=f"in{n}").output() for n in range(200)))

    assert [(done.code, done.stdout, done.stderr) for done in asyncio.run(main())] == \
        [(n, f"in{n}", f"err{n}\n") for n in range(200)]


def test_calls_wait_for_descriptors_instead_of_failing(python):
    program = python(f"""
import asyncio, resource
resource.setrlimit({resource.RLIMIT_NOFILE}, (128, 128))
async def main():
    sb = AsyncSandbox.create()
    print(sum(await asyncio.gather(*(sb.sh(f"sleep 0.3; echo {{n}}").json() for n in range(60)))))
asyncio.run(main())""")
    assert program.communicate(timeout=60) == (f"{sum(range(60))}\n", "")


def test_the_loop_runs_on_while_a_call_waits(user):
    async def main():
        async with AsyncSandbox.open(user.project) as sb:
            script = "touch begun; until [ -e go ]; do sleep 0.01; done; wc -c"
            call = asyncio.create_task(sb.sh(script, input=bytes(4 << 20)).json(timeout=30))
            await until((user.project / "begun").exists)
            await sb.exec("touch", ["go"]).text()
            return await call

    assert asyncio.run(main()) == 4 << 20


@both_kinds
def test_a_cancelled_call_leaves_no_process(user, lasting):
    async def main():
        sb = await sandbox(user, lasting)
        call = asyncio.create_task(sb.sh(STUBBORN).output())
        await until(lambda: len(boxes.named(user, "sleep")) == 2)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert not boxes.named(user, "sleep") and (lasting or not user.processes())

    asyncio.run(main())


@both_kinds
def test_a_call_can_be_cancelled_at_any_moment_of_its_start(user, lasting):
    async def main():
        sb = await sandbox(user, lasting)
        for moment in range(30):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(sb.sh(STUBBORN).output(), moment / 1000)
        assert await sb.sh("echo fine").text() == "fine\n"
        await until(lambda: not boxes.named(user, "sleep"))
        if lasting:
            await sb.close()

    asyncio.run(main())
    boxes.wait_until_gone(user)


def test_cancelling_a_call_withdraws_its_question(user):
    async def main():
        sb = await sandbox(user, True, {"approval": "manual"})
        call = asyncio.create_task(sb.exec("touch", ["made"]).output())
        await until(lambda: "touch" in user.box("asks", "--json").stdout)
        call.cancel()
        await asyncio.wait([call])
        await until(lambda: "touch" not in user.box("asks", "--json").stdout)

    asyncio.run(main())
    assert not (user.project / "made").exists()


def test_threads_share_a_sandbox(user):
    with Sandbox.open(user.project) as sb, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: sb.sh(f"echo {n}").json(), range(40))) == list(range(40))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("opening", ["create()", "open('.')"])
def test_the_command_ends_with_the_program(user, python, opening, number):
    program = python("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
                     f"Sandbox.{opening}.sh({STUBBORN!r}).output()")
    wait_for(lambda: len(boxes.named(user, "sleep")) == 2)
    program.send_signal(number)
    program.communicate(timeout=60)
    wait_for(lambda: not boxes.named(user, "sleep"))


def test_a_forked_child_neither_ends_a_call_nor_keeps_it(user, python):
    program = python(f"""
import os, signal
with Sandbox.create().sh({"echo a; sleep 0.2; echo b; " + STUBBORN!r}).lines() as lines:
    next(lines)
    if os.fork():
        print(next(lines), flush=True)
    signal.pause()""")
    assert program.stdout.readline() == "b\n"
    wait_for(lambda: len(boxes.named(user, "sleep")) == 2)
    program.kill()
    wait_for(lambda: list(user.processes().values()) == ["python3"], user.processes)


def test_a_program_without_standard_descriptors_can_call(python):
    program = python("import os; os.closerange(0, 3)\n"
                     "os._exit(Sandbox.create().exec('cat', input='42').json())")
    assert program.wait(60) == 42
