"""What every box is like inside: layout, identity, environment, filter and scopes."""

import ctypes
import errno
import json
import os
import platform
import shutil
import socket
import threading

import pytest

from harness import GID, UID, USER, as_root, bind, unbind

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)

# Prints the error of each named call, or "ok". The arguments are harmless, and mostly invalid.
PROBE = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long call32(long number, long a, long b)
{
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(0) : "memory");
#endif
    return errno = -(int)number, (int)number;
}

#define TRY(name, call) \
    if (!strcmp(argv[1], name)) \
        return printf("%d", (call) < 0 ? errno : 0) < 0

int main(int argc, char **argv)
{
    TRY("TIOCSTI", syscall(SYS_ioctl, -1, TIOCSTI, 0));
    TRY("TIOCSTI-high", syscall(SYS_ioctl, -1, TIOCSTI | 1UL << 32, 0));
    TRY("TIOCLINUX", syscall(SYS_ioctl, -1, TIOCLINUX, 0));
    TRY("add_key", syscall(SYS_add_key, 0, 0, 0, 0, 0));
    TRY("request_key", syscall(SYS_request_key, 0, 0, 0, 0));
    TRY("keyctl", syscall(SYS_keyctl, -1, 0, 0, 0, 0));
    TRY("io_uring", syscall(SYS_io_uring_enter, -1, 0, 0, 0, 0, 0));
    TRY("bpf", syscall(SYS_bpf, -1, 1, 8));
    TRY("perf", syscall(SYS_perf_event_open, 0, 0, 0, 0, -1));
    TRY("userfaultfd", syscall(SYS_userfaultfd, -1));
    TRY("unshare", unshare(CLONE_NEWUSER));
    TRY("clone", syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
    TRY("clone3", syscall(SYS_clone3, 0, 0));
    TRY("getpid32", call32(20, 0, 0));
    TRY("TIOCSTI32", call32(54, -1, TIOCSTI));
    TRY("keyctl32", call32(288, -1, 0));
    TRY("unshare32", call32(310, CLONE_NEWUSER, 0));
    return 1;
}
"""


def python(user, code, *flags, **options):
    return user.box("run", *flags, "python3", "-c", code, **options)


def compile_c(user, name, source):
    user.host("cc", "-g", "-x", "c", "-o", name, "-", input=source)


def test_the_project_is_writable_at_work_and_at_its_own_path(user):
    user.sh(f"pwd >a; echo $HOME >{user.project}/b")
    assert [(user.project / name).read_text() for name in "ab"] == ["/work\n", "/box\n"]
    assert user.sh("pwd", "--same-path").stdout == f"{user.project}\n"


@pytest.mark.parametrize("name", ["a b", "q'\"$(x)", "new\nline", "日本語", "a:b", "--json",
                                  "/".join(["d" * 200] * 12)], ids=lambda name: name[:8])
def test_any_path_can_be_a_project(user, name):
    project = user.write(f"{name}/file", "here").parent
    assert user.sh("cat file", "-H", "--same-path", cwd=project).stdout == "here"


def test_the_rest_of_the_host_is_absent_or_read_only(user):
    user.write("notes", "")
    with open("/tmp/box-test-host-file", "w"):
        assert user.sh(f"ls -A {user.home}; find /tmp /home /root -mindepth 1").stdout == \
            "project\n"
    os.unlink("/tmp/box-test-host-file")
    for folder in "/", "/usr", "/etc", "/var", "/var/lib/dpkg":
        assert "Read-only" in user.sh(f"touch {folder}/new", status=1).stderr
    user.sh("dpkg -s coreutils && test ! -e /sys && test ! -e /var/log")


def test_it_has_namespaces_of_its_own(user):
    links = [f"/proc/self/ns/{kind}" for kind in ("user", "mnt", "pid", "ipc", "uts", "net")]
    host = set(map(os.readlink, links))
    assert not host & set(user.box("run", "readlink", *links).stdout.split())
    assert host & set(user.box("run", "--net", "readlink", *links).stdout.split()) == \
        {os.readlink(links[-1])}


def test_the_network_is_off_unless_asked_for(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        assert "refused" in python(user, code, status=1).stderr
        python(user, code, "--net")


def test_the_user_and_the_host_have_names(user):
    done = user.sh("whoami; id -u; id -g; getent passwd $USER | cut -d: -f6; "
                   "getent hosts $(uname -n) | head -c 9")
    assert done.stdout.split() == [USER, str(UID), str(GID), "/box", "127.0.0.1"]


def test_shared_memory_threads_and_tls_roots_work(user):
    python(user, "import multiprocessing, ssl\n"
                 "assert multiprocessing.Pool(1).map(abs, [-1]) == [1]\n"
                 "assert ssl.create_default_context().get_ca_certs()")


def test_the_umask_is_the_callers(user):
    assert user.sh("umask", umask=0o027).stdout == "0027\n"


def answer_once(server):
    query, client = server.recvfrom(512)
    server.sendto(query[:2] + bytes.fromhex("8180 0001 0001 0000 0000") + query[12:] +
                  bytes.fromhex("c00c 0001 0001 0000003c 0004 c0000207"), client)


@pytest.mark.parametrize("link", ["../run/resolver/stub.conf", "/var/run/resolver/stub.conf"])
def test_dns_works_when_resolv_conf_is_a_link_into_run(user, link):
    user.write(user.top / "host-run/resolver/stub.conf", "nameserver 127.0.0.53\n")
    user.write(user.top / "host-run/resolver/other", "")
    etc = user.write(user.top / "etc/nsswitch.conf", "hosts: dns\n").parent
    (etc / "resolv.conf").symlink_to(link)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        with as_root():
            server.bind(("127.0.0.53", 53))
        threading.Thread(target=answer_once, args=[server], daemon=True).start()
        bind(user.top / "host-run", "/run")
        bind(etc, "/etc")
        try:
            done = python(user, "import os, socket; print(socket.gethostbyname('example.com'), "
                                "*os.listdir('/run/resolver'))", "--net")
        finally:
            unbind("/etc")
            unbind("/run")
    assert done.stdout == "192.0.2.7 stub.conf\n"


def test_only_listed_variables_get_in(user):
    env = {"API_KEY": "made-up", "TMUX": "x", "LD_LIBRARY_PATH": "/x", "COLORTERM": "truecolor"}

    def inside(*flags):
        lines = user.box("run", *flags, "env", env=env).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines)

    assert set(inside()) == {"BOX", "COLORTERM", "HOME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL",
                             "TERM", "USER", "XDG_RUNTIME_DIR"}
    assert inside("--allow-env", "API_*")["API_KEY"] == "made-up"


def test_no_descriptor_is_inherited(user):
    done = user.host("bash", "-c", "box run sh -c 'ls /proc/$$/fd; :' 3<~ 4<~ 9<~ 200<~")
    assert done.stdout.split() == ["0", "1", "2"]


def test_init_cannot_be_inspected_or_killed(user):
    for look in "cat /proc/{}/environ", "ls /proc/{}/fd", "readlink -v /proc/{}/exe":
        user.sh(look.format("$$"))
        assert "denied" in user.sh(look.format(1), status=None).stderr
    assert user.sh("kill -KILL 1; kill 1; kill -STOP 1; echo alive").stdout == "alive\n"


def test_root_as_the_caller_has_no_powers(user):
    script = ("whoami; grep CapEff /proc/self/status; touch made; cat /etc/shadow; "
              "test -w /proc/sys/kernel/core_pattern && echo sysctl; test -w /usr && echo usr; :")
    with as_root():
        home = user.write(user.top / "root/project/file", "").parents[1]
        done = user.sh(script, "-H", cwd=home / "project", env={"HOME": home})
    assert done.stdout.split() == ["root", "CapEff:", "0" * 16]
    assert (home / "project/made").stat().st_uid == 0


def check_denied(user, calls):
    for call in calls:
        denial = str(errno.ENOSYS if call == "clone3" else errno.EPERM)
        assert (call, user.box("run", "./probe", call).stdout) == (call, denial)
        with as_root():
            assert (call, user.host("./probe", call).stdout) != (call, denial)


def test_the_filter_denies_risky_calls(user):
    compile_c(user, "probe", PROBE)
    check_denied(user, ["TIOCSTI", "TIOCSTI-high", "TIOCLINUX", "add_key", "request_key", "keyctl",
                        "io_uring", "bpf", "perf", "userfaultfd", "unshare", "clone", "clone3"])


def test_the_filter_covers_the_32_bit_abi(user):
    compile_c(user, "probe", PROBE)
    if platform.machine() != "x86_64" or user.host("./probe", "getpid32", status=None).returncode:
        pytest.skip("the kernel has no 32-bit x86 ABI")
    assert user.box("run", "./probe", "getpid32").stdout == "0"
    check_denied(user, ["TIOCSTI32", "keyctl32", "unshare32"])


def test_debuggers_work(user):
    assert "+++ exited with 0" in user.box("run", "strace", "-f", "sh", "-c", "/bin/true").stderr


def test_files_move_and_link_between_folders(user):
    python(user, "import os\nfor top in '/work', '/tmp', '/box':\n"
                 "    os.chdir(top); os.makedirs('a/d'); os.mkdir('b'); open('a/f', 'w')\n"
                 "    os.link('a/f', 'b/g'); os.rename('a/f', 'b/f'); os.rename('a/d', 'b/d')")


@pytest.mark.parametrize("address", ["/work/s", "/tmp/s", "\0s"], ids=repr)
def test_sockets_made_inside_work(user, address):
    python(user, f"from socket import *\ns = create_server({address!r}, family=AF_UNIX)\n"
                 f"socket(AF_UNIX).connect({address!r})", "--net")


def connect(address):
    return f"from socket import *; socket(AF_UNIX).connect({str(address)!r})"


@pytest.mark.skipif(LANDLOCK_ABI < 6, reason="the kernel has no Landlock scopes")
def test_the_hosts_abstract_sockets_are_out_of_reach(user):
    with socket.create_server("\0box-test", family=socket.AF_UNIX):
        user.host("python3", "-c", connect("\0box-test"))
        assert "PermissionError" in python(user, connect("\0box-test"), "--net", status=1).stderr


@pytest.mark.skipif(LANDLOCK_ABI < 9, reason="the kernel's Landlock does not cover socket paths")
def test_the_hosts_sockets_are_out_of_reach_unless_named(user):
    path = user.write("service/file", "").with_name("s")
    with socket.create_server(str(path), family=socket.AF_UNIX):
        assert "PermissionError" in python(user, connect(path), "-H", status=1).stderr
        python(user, connect("/var/run/s"), "-v", f"{path}:/var/run/s")


def test_no_source_in_a_plan_holds_a_link(user):
    shutil.copytree(user.prefix, user.top / "stow")
    (user.top / "stow/libexec").rename(user.top / "elsewhere")
    (user.top / "stow/libexec").symlink_to("../elsewhere")
    (user.top / "link").symlink_to("home")
    box = [user.top / "stow/bin/box", "run", "-H", "-x", "-v", "~/project:/p"]
    env = {"HOME": user.top / "link"}
    argv = json.loads(user.host(*box, "--dry-run", "--json", "true", env=env).stdout)["argv"]
    sources = [argv[n + 1] for n, word in enumerate(argv)
               if word.removesuffix("-try") in ("--bind", "--ro-bind", "--dev-bind")]
    assert str(user.top / "elsewhere/box/box-init") in sources
    assert sources == list(map(os.path.realpath, sources))
    user.host(*box, "true", env=env)
