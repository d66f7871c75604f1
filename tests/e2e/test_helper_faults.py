"""Whichever system call fails, the command does not run, or runs fully confined."""

import collections
import re

import pytest

from harness import USER, as_root
from harness.helper import BASE, CALLERS, Data, Helper, Opened, deny_filter, packed

FLAGS = [*BASE, "--unshare-user", "--unshare-all", "--disable-userns", "--hostname", "box",
         "--new-session", "--die-with-parent", "--seccomp", Data(deny_filter()),
         *packed("--clearenv", "--perms", "0700", "--size", "8192", "--tmpfs", "/t/u"),
         "--ro-bind-fd", Opened("."), "/w", "--ro-bind-data", Data("data"), "/w/file",
         "--mount-symlink", "text", "/w/other", "--ro-bind-try", "/usr/share", "/share",
         "--file", Data("file"), "/f", "--chmod", "0400", "/f", "--remount-ro", "/",
         "--chdir", "/w"]
# One write, so that a sandbox which is ended early prints nothing.
PROBE = """echo "$(cut -d' ' -f5,6 /proc/self/mountinfo; env; id; umask; ls /proc/self/fd
    grep -E '^(Cap|NoNew|Seccomp)' /proc/self/status; cut -d' ' -f6 /proc/self/stat; ls /
    cat /proc/sys/kernel/hostname /proc/sys/user/max_user_namespaces /f file
    stat -c %a /t /t/u /f; stat -c %F /proc/1/exe; cat /proc/1/environ 2>&1)" """


@pytest.mark.parametrize("caller", CALLERS)
def test_no_failed_call_weakens_the_sandbox(user, caller):
    helper, log = Helper(user, caller), user.top / "calls"
    for name in "file", "other":
        user.write(user.project / name, "host")

    def run(*tracing):
        # Only a tracer that is root leaves the setuid bit in force.
        via = ["strace", "-f", "-b", "execve", "-o", log, *tracing,
               *(["-u", USER] if caller != "root" else [])]
        with as_root():
            return helper.run(*FLAGS, "sh", "-c", PROBE, via=via, status=None)

    confined = run().stdout
    assert "NoNewPrivs:\t1" in confined and "/w ro," in confined
    counts = collections.Counter(re.findall(r"^(\d+) +(\w+)\(", log.read_text(), re.M))
    calls = {(name, n + 1) for (_, name), count in counts.items() for n in range(count)
             if name not in ("execve", "exit_group")}
    stopped = set()
    for name, n in sorted(calls):
        done = run("-e", f"trace={name},execve", "-e", f"inject={name}:error=EIO:when={n}")
        assert done.stdout in ("", confined), f"call {n} of {name}"
        if not done.stdout:
            assert done.returncode != 0, f"call {n} of {name}"
            stopped.add(name)
    assert {"mount_setattr", "move_mount", "pivot_root", "umount2", "capset", "prctl"} <= stopped
