"""cpu_seconds, memory_mb and pids. Each job is bounded by itself, should its limit fail."""

import json
import re
from pathlib import Path

import pytest

from harness import Terminal, as_root, wait_for
from harness.boxes import background, create, jobs, named, only_box, start, wait_until_gone

PRELUDE = """\
import ctypes, mmap, os, signal, subprocess, sys, threading, time
MB = 1 << 20
libc = ctypes.CDLL(None)
def burn(seconds):
    while time.process_time() < seconds: pass
def child(work):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    return pid
def stay(): time.sleep(20)
def watched(): time.sleep(1.2)  # longer than two of the watcher's pauses
def fill(file, mb):
    for _ in range(mb): os.write(file, b'x' * MB)
def touch(area):
    for at in range(0, len(area), 4096): area[at] = 1
"""
HOG = "python3 -c 'import time; x = b\"x\" * (100 << 20); time.sleep(20)'"
GREEDY = {"cpu_seconds": ("0.3", "python3 -c 'import time\nwhile time.process_time() < 9: pass'"),
          "memory_mb": ("50", HOG),
          "pids": ("12", "for i in $(seq 20); do sleep 20 & done; wait")}


def flag(key, value):
    return "--" + key.replace("_", "-"), str(value)


def python(user, program, *flags):
    """Runs a program, and returns the limit that it reached."""
    done = user.box("run", "--json", *flags, "python3", "-c", PRELUDE + program, status=None)
    result = json.loads(done.stdout)
    assert done.returncode == (137 if result["limit_reached"] else 0), result
    return result["limit_reached"]


@pytest.mark.parametrize("how", [["run"], ["exec"], ["run", "--no-sandbox"]], ids=" ".join)
@pytest.mark.parametrize("key", GREEDY)
def test_a_limit_ends_the_whole_tree_and_is_named(user, key, how):
    create(user)
    value, script = GREEDY[key]
    done = user.box(*how, *flag(key, value), "sh", "-c",
                    f"trap '' TERM HUP; (setsid sleep 60 &); {script}", status=137)
    assert re.search(rf"box: ended the command .*\({key}\)", done.stderr)
    assert not named(user, "sleep") and not named(user, "python3")


def test_a_job_within_its_limits_keeps_its_status_and_reports_them(user):
    result = json.loads(user.sh("sleep 0.1; exit 3", "--json", "--pids", "9", "--memory-mb", "50",
                                "--cpu-seconds", "1.5", status=3).stdout)
    assert result["limits_applied"] == {"cpu_seconds": 1.5, "memory_mb": 50, "pids": 9}
    assert result["limit_reached"] is None
    assert result["limits_method"] == ("cgroup" if has_cgroups(user) else "watcher")


def has_cgroups(user):
    checks = json.loads(user.box("doctor", "--json", status=None).stdout)
    check, = (check for check in checks if check["check"] == "cgroups")
    assert check["status"] == "ok" or "systemd-run" in check["fix"]
    return check["status"] == "ok"


def test_strict_sandbox_needs_a_cgroup_only_for_memory_and_pids(user):
    if user.box("run", "--strict-sandbox", "true", status=None).returncode:
        pytest.skip("the kernel lacks the Landlock ABI that strict_sandbox needs")
    create(user)
    works = has_cgroups(user)
    for how in "run", "exec":
        user.box(how, "--strict-sandbox", "--cpu-seconds", "5", "true")
        done = user.box(how, "--strict-sandbox", "--pids", "5", "true", status=0 if works else 125)
        assert works or "needs a cgroup" in done.stderr


@pytest.mark.parametrize("program", [
    "for _ in range(20): os.waitpid(child(lambda: burn(0.05)), 0)",
    "for _ in range(5): os.waitid(os.P_PID, child(lambda: burn(0.2)), os.WEXITED | os.WNOWAIT)",
    "for _ in range(5): os.waitpid(child(lambda: child(lambda: burn(0.2))), 0)",
    "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    "for _ in range(6): libc.waitpid(child(lambda: burn(0.4)), None, 0)",
], ids=["reaped", "zombies", "orphans", "auto-reaped"])
def test_processor_time_includes_children_that_have_exited(user, program):
    assert python(user, program + "\nstay()", "--cpu-seconds", "0.7") == "cpu_seconds"


def test_neither_sleep_nor_a_child_counted_twice_uses_up_processor_time(user):
    program = "os.waitpid(child(lambda: burn(0.7)), 0); watched()"
    assert python(user, program, "--cpu-seconds", "1.2") is None


HOLDERS = {
    "several processes": "for _ in range(4): child(lambda: (b'x' * (20 * MB), time.sleep(3)))",
    "/tmp": "fill(os.open('/tmp/f', os.O_CREAT | os.O_WRONLY), 80)",
    "/dev/shm": "fill(os.open('/dev/shm', os.O_TMPFILE | os.O_WRONLY), 80)",
    "memfd": "fill(os.memfd_create('m'), 80)",
    "shared mapping": "touch(area := mmap.mmap(-1, 80 * MB))",
    "System V": "libc.shmat.restype = ctypes.c_void_p\n"
                "for _ in range(8):\n"
                "    at = libc.shmat(libc.shmget(0, 10 * MB, 0o600), None, 0)\n"
                "    ctypes.memset(at, 1, 10 * MB); libc.shmdt(ctypes.c_void_p(at))",
    "not dumpable": "libc.prctl(4, 0); x = b'x' * (80 * MB)",
    "first thread gone": "threading.Thread(target=lambda: (time.sleep(0.2), b'x' * (80 * MB),\n"
                         "    watched(), os._exit(0))).start(); libc.pthread_exit(None)",
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_counts_once_wherever_it_is_held(user, holder):
    program = HOLDERS[holder] + "\nwatched()"
    assert python(user, program, "--memory-mb", "60") == "memory_mb"
    assert python(user, program, "--memory-mb", "130") is None


@pytest.mark.parametrize("program", [
    "area = mmap.mmap(-1, 1024 * MB, mmap.MAP_PRIVATE)",
    "x = b'x' * (60 * MB)\nfor _ in range(8): child(stay)",
    "fill(file := os.open('/dev/shm/f', os.O_CREAT | os.O_RDWR), 60)\n"
    "touch(area := mmap.mmap(file, 0))",
    "x = b'x' * (60 * MB); os.mkfifo('/tmp/gate')\n"
    "subprocess.Popen(['sh', '-c', 'sleep 1.2; : >/tmp/gate'])\n"
    "os.posix_spawn('/bin/true', ['true'], {},\n"
    "               file_actions=[(os.POSIX_SPAWN_OPEN, 0, '/tmp/gate', os.O_RDONLY, 0)])",
], ids=["reserved", "forked", "mapped file", "vfork"])
def test_memory_that_is_reserved_or_shared_is_not_multiplied(user, program):
    assert python(user, program + "\nwatched()", "--memory-mb", "100") is None


def test_files_of_earlier_jobs_are_not_a_jobs_memory(user):
    create(user)
    user.box("exec", "sh", "-c", "head -c 40M /dev/zero >/tmp/old")
    user.box("exec", "--memory-mb", "20", "sleep", "0.3")


def test_a_tmpfs_of_the_host_is_not_a_jobs_memory(user):
    (user.home / "shared").mkdir()
    script = ('mount -t tmpfs tmpfs ~/shared && box run -v ~/shared:/data:rw --memory-mb 20 sh -c '
              '"touch /data/up; until test -e /data/done; do sleep 0.05; done; sleep 0.3" & '
              'until test -e ~/shared/up; do sleep 0.05; done; '
              'head -c 40M /dev/zero >~/shared/big; touch ~/shared/done; wait $!')
    user.host("unshare", "-Urm", "sh", "-c", script)


def test_node_and_java_start_under_512_mb(user):
    user.write(user.project / "Hello.java", 'class Hello { public static void main(String[] a) '
                                            '{ System.out.println("java"); } }')
    done = user.sh("node -e 'setTimeout(console.log, 600, `node`)' && java Hello.java",
                   "--memory-mb", "512")
    assert done.stdout == "node\njava\n"


def test_threads_count_as_processes(user):
    program = "for _ in range(9): threading.Thread(target=watched).start()"
    assert python(user, program, "--pids", "9") == "pids"
    assert python(user, program, "--pids", "10") is None


def test_a_fork_loop_is_ended_and_named(user):
    done = user.box("run", "--pids", "20", "perl", "-e", "fork for 1..9; sleep 20", status=137)
    assert "(pids)" in done.stderr and not named(user, "perl")


def test_the_kernel_backs_the_watcher_up(user):
    script = "ulimit -Hu; ulimit -Ht; cat /proc/self/oom_score_adj"
    limits = "--pids", "20", "--cpu-seconds", "5", "--memory-mb", "50"
    assert user.box("run", *limits, "bash", "-c", script).stdout.split() == ["276", "7", "1000"]
    assert user.box("run", "bash", "-c", script).stdout == user.host("bash", "-c", script).stdout


@pytest.mark.parametrize("how", ["run", "exec"])
@pytest.mark.parametrize("trick", [
    "kill -STOP $PPID", "kill -KILL $PPID", "prlimit --pid $PPID --nofile=3:3",
    "perl -e 'kill STOP => $ARGV[0] while time < $^T + 20' $PPID &"],
    ids=["stop", "kill", "no files", "keep stopping"])
def test_a_job_does_not_outlast_its_limit_by_hindering_its_keeper(user, how, trick):
    create(user)
    done = user.box(how, "--memory-mb", "50", "sh", "-c", f"{trick}\n{HOG}; echo survived",
                    status=None)
    assert done.returncode in (125, 137) and not done.stdout
    wait_for(lambda: not named(user, "python3") and not named(user, "perl"), seconds=10)


@pytest.mark.parametrize("trick", [
    "exec 7<$kept; flock 7",
    "trap - EXIT; perl -e 'print qq(box session 1\\0/\\0), qq(A=\\0) x 1e6' >$kept/s; "
    "perl -e 'print qq(box session 1\\0/\\0), qq(B=\\0) x 1e6' >/run/box/state.$PPID"],
    ids=["locked", "huge"])
def test_a_job_does_not_stall_its_keeper_with_the_files_of_a_session(user, trick):
    create(user)
    script = f"kept=~/.local/state/box/sessions; mkdir -p $kept; {trick}; sleep 600 >&- 2>&- &"
    user.box("exec", "--session", "s", "-e", "A=1", "--timeout", "3", "sh", "-c",
             script + " kill -KILL $$" * ("perl" in trick), status=None, timeout=20)
    wait_for(lambda: not named(user, "sleep"))


@pytest.mark.parametrize("trick", ["prlimit --pid $PPID --nofile=3:3", "kill -KILL $PPID"],
                         ids=["keeper without files", "keeper killed"])
def test_a_job_ends_whole_although_init_can_open_no_file(user, trick):
    create(user)
    background(user, "exec tail -f /dev/null")
    job = background(user, f"(setsid sleep 60 &); read line; {trick}; sleep 60", "--pids", "9")
    wait_for(lambda: named(user, "sleep"))
    init, = (pid for pid in named(user, "init")
             if Path(f"/proc/{pid}/status").read_text().count(f"NSpid:\t{pid}\t1\n"))
    user.host("prlimit", "--pid", str(init), "--nofile=3:3")
    user.box("send", "--job", job, "go")
    user.box("wait", job, status=137)
    wait_for(lambda: not named(user, "sleep"))
    assert named(user, "tail")


def test_one_jobs_limit_spares_the_others(user):
    create(user)
    background(user, f"for i in $(seq 8); do tail -f /dev/null & done; {HOG}")
    wait_for(lambda: named(user, "python3"))
    user.box("exec", "--pids", "3", "--memory-mb", "50", "sleep", "0.3")
    user.box("exec", "--memory-mb", "50", "sh", "-c", HOG, status=137)
    assert len(named(user, "tail")) == 8


@pytest.mark.parametrize("key, value, status", [("memory_mb", 50, 137), ("timeout", 0.2, 124)])
def test_wait_and_ps_name_the_limit_also_once_the_box_has_stopped(user, key, value, status):
    create(user)
    job = background(user, HOG, *flag(key, value))
    for _ in "running", "stopped":
        done = user.box("wait", "--json", job, status=status)
        assert f"({key})" in done.stderr and json.loads(done.stdout)["limit_reached"] == key
        assert f"exited {status} ({key})" in user.box("ps").stdout
        user.box("stop", status=None)


def test_what_a_command_leaves_behind_keeps_its_limit(user):
    create(user)
    job = background(user, f"(until test -e go; do sleep 0.05; done; {HOG}) &", "--memory-mb", "50")
    user.box("wait", job)
    (user.project / "go").touch()
    wait_for(lambda: jobs(user)[job]["limit_reached"] == "memory_mb")
    wait_for(lambda: not named(user, "python3"))


def test_a_prompt_names_its_limit(user):
    create(user)
    assert "(memory_mb)" in user.box("-p", HOG, "--memory-mb", "50", status=137).stderr


def test_an_attached_agent_names_its_limit(user):
    create(user)
    terminal = Terminal(user)
    terminal.run("box --memory-mb 50 .")
    wait_for(lambda: only_box(user)["clients"])
    terminal.run(HOG)
    terminal.expect("its memory limit (memory_mb)")


def test_a_detached_agents_limit_is_on_record(user):
    create(user)
    start(user, f"until test -e go; do sleep 0.05; done; {HOG}", "--memory-mb", "50")
    (user.project / "go").touch()
    wait_until_gone(user)
    assert re.search(r"agent +exited 137 \(memory_mb\)", user.box("ps").stdout)
    assert "exited 137 (memory_mb)" in user.box("ls").stdout
    start(user)
    assert only_box(user)["limit_reached"] is None


def test_only_a_keeper_with_limits_wakes_up(user):
    def wakeups():
        inits = named(user, "init")
        with as_root():
            texts = {pid: Path(f"/proc/{pid}/status").read_text() for pid in inits}
        return {pid: re.findall(r"ctxt_switches:\s+(\d+)", text) for pid, text in texts.items()}

    create(user)
    background(user, "exec sleep 600")
    wait_for(lambda: named(user, "sleep"))
    unlimited = set(wakeups())
    background(user, "exec sleep 600", "--pids", "5")
    watcher, = set(wakeups()) - unlimited
    counts = []
    wait_for(lambda: counts.append(wakeups()) or int(counts[-1][watcher][0]) > 40)
    middle = counts[len(counts) // 2]
    assert all(middle[pid] == counts[-1][pid] for pid in unlimited)
