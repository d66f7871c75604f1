"""On a kernel without Landlock, box works, and says what is missing."""

import ctypes
import errno
import json
import socket
import struct

import pytest

from harness import as_root
from harness.boxes import create, start
from harness.sabotage import Call, logged, saboteur
from harness.stores import ids, take

FIRST_CALL, LAST_CALL = 444, 446  # Landlock's, on every architecture
libc = ctypes.CDLL(None)
ABI = libc.syscall(FIRST_CALL, None, 0, 1)
needs_landlock = pytest.mark.skipif(ABI < 6, reason="the kernel has no Landlock scopes")
NOTICE = "this kernel has no Landlock"


@pytest.fixture(params=["ENOSYS", "EOPNOTSUPP", "EPERM"])
def without(request):
    """Options that give a command and all below it a kernel that was built without Landlock,
    has it switched off, or lies behind a container's filter."""
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in [
        (0x20, 0, 0, 0), (0x35, 0, 2, FIRST_CALL), (0x25, 1, 0, LAST_CALL),
        (6, 0, 0, 0x50000 | getattr(errno, request.param)), (6, 0, 0, 0x7fff0000)]))

    def load_filter():
        header = struct.pack("HP", 5, ctypes.addressof(program))
        assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, header, 0, 0) == 0

    return {"preexec_fn": load_filter}


@needs_landlock
def test_a_start_names_the_gap_which_is_real(user, without):
    connect = ["run", "--net", "python3", "-c",
               "from socket import *; socket(AF_UNIX).connect('\\0box-test')"]
    with socket.create_server("\0box-test", family=socket.AF_UNIX):
        assert "Landlock" not in user.box(*connect, status=1).stderr
        said = user.box(*connect, **without).stderr
    assert NOTICE in said and "abstract" in said and said.count("\n") == 1


def test_a_lasting_box_says_it_once_and_keeps_its_other_walls(user, without):
    secret = user.write("secret", "")
    assert NOTICE in start(user, "exec sleep 600", ".", **without).stderr
    done = user.box("exec", "sh", "-c", f"! test -e {secret} && ! unshare -U true 2>/dev/null")
    assert done.stderr == ""
    user.box("stop")
    assert NOTICE in user.box("-p", "true", **without).stderr


def test_turning_strict_sandbox_off_accepts_it(user, without):
    assert user.sh("true", "--no-strict-sandbox", **without).stderr == ""
    assert NOTICE not in user.sh("true", "--no-sandbox", **without).stderr
    user.write(".config/box/config.json", '{"strict_sandbox": false}')
    assert user.sh("true", **without).stderr == ""


def test_strict_sandbox_refuses(user, without):
    create(user, "project", "--strict-sandbox")
    for argv, status in (["run", "touch", "ran"], 125), (["exec", "touch", "ran"], 125), \
            (["-p", "touch ran"], 125), (["-d"], 1), (["fs", "mkdir", "ran"], 1):
        said = user.box(*argv, status=status, **without).stderr
        assert "needs Landlock" in said and "box doctor" in said
    assert not (user.project / "ran").exists()


def test_doctor_and_explain_report_it(user, without):
    check, = (check for check in json.loads(user.box("doctor", "--json", **without).stdout)
              if check["check"] == "Landlock")
    assert check["status"] == "warning" and "lsm=" in check["fix"]
    assert all(word in check["detail"] for word in ("missing", "box-proxy", "box-archive"))
    assert "Landlock: none, so a box can use" in user.box("explain", **without).stdout
    assert json.loads(user.box("explain", "--json", **without).stdout)["landlock_abi"] == 0
    assert json.loads(user.box("explain", "--json").stdout)["landlock_abi"] == max(ABI, 0)


@pytest.mark.parametrize("abi, gap", [(5, "abstract"), (8, "in folders that it sees\n")])
def test_an_old_landlock_is_reported_with_its_own_gap(user, abi, gap):
    old = ["strace", "-o", "/dev/null", "-e", f"inject=landlock_create_ruleset:retval={abi}", "box"]
    line = user.host(*old, "explain").stdout.split("Landlock: ")[1]
    assert line.startswith(f"ABI {abi}, so") and gap in line
    assert gap in user.host(*old, "doctor").stdout
    assert f"has {abi}" in user.host(*old, "run", "--strict-sandbox", "true", status=125).stderr


def test_the_proxy_still_filters_and_is_named(user, without):
    done = user.sh("curl -s -w '%{http_code}' -o /dev/null http://other.example.net/",
                   "--allow-net", "api.example.com", **without)
    assert done.stdout == "403" and "box-proxy" in done.stderr


def test_an_import_says_that_it_is_unconfined_or_is_refused(user, without):
    create(user)
    user.write("project/file", "one")
    user.box("snapshot", "export", str(take(user)), "../a.tar", **without)
    assert "unconfined" in user.box("snapshot", "import", "../a.tar", **without).stderr
    user.box("config", "set", "strict_sandbox", "true")
    assert "Landlock" in user.box("snapshot", "import", "../a.tar", status=1, **without).stderr
    assert sorted(ids(user)) == [1, 2]


@pytest.mark.parametrize("role, argv", [
    ("init", ["run", "echo", "ran"]),
    ("box-proxy", ["run", "--allow-net", "api.example.com", "echo", "ran"]),
    ("box-archive", ["snapshot", "export", "1", "-"])])
def test_another_error_does_not_pass_for_a_kernel_without_it(user, role, argv):
    take(user)
    call = Call(role, "landlock_create_ruleset", 1)
    with as_root():
        done = user.host(*saboteur(user, errno.ENOMEM, call), "box", *argv, status=None)
    assert logged(user) == [call]
    assert done.returncode and not done.stdout and "Cannot allocate memory" in done.stderr
