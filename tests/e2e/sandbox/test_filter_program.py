"""The compiled system call filters, run here for every call of every ABI that they admit."""

import ctypes
import errno
import platform
import re
import struct

import pytest

from harness import as_root
from harness.host import BUILD

ALLOW, KILL, EPERM, ENOSYS = 0x7fff0000, 0x80000000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
X32 = 0x40000000
ABIS = {"x86_64": ["x86_64", "x86", "x32"], "aarch64": ["aarch64", "arm"]}
DENIED = """add_key request_key keyctl io_uring_setup io_uring_enter io_uring_register bpf
    perf_event_open userfaultfd init_module finit_module delete_module kexec_load kexec_file_load
    syslog open_by_handle_at acct swapon swapoff fanotify_init get_mempolicy set_mempolicy
    set_mempolicy_home_node mbind migrate_pages move_pages pidfd_getfd process_madvise reboot
    iopl ioperm settimeofday stime clock_settime clock_settime64 vhangup quotactl quotactl_fd
    lookup_dcookie pciconfig_iobase pciconfig_read pciconfig_write uselib ustat sysfs _sysctl
    nfsservctl bdflush create_module get_kernel_syms query_module vm86 vm86old oldstat oldfstat
    oldlstat olduname oldolduname readdir nice signal sigaction sigpending sigsuspend sgetmask
    ssetmask""".split()
NESTING = """mount umount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree
    mount_setattr setns sethostname setdomainname""".split()
ABSENT = [459, 460, 461, 463, *range(467, 512)]
FAMILIES = [1, 2, 10, 16, 17, 29, 31]
NEW_USER = 0x10000000
SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_arch_resolve_name.restype = ctypes.c_uint32


def load(name):
    with as_root():  # the tree may be closed to the tests' user
        text = (BUILD / "generated/filter.inc").read_text()
    numbers = re.findall(r"\d+", re.search(rf"{name}\[\] = {{(.*?)}}", text, re.S)[1])
    return list(struct.iter_unpack("HBBI", bytes(map(int, numbers))))


def verdict(program, arch, number, *args):
    data = struct.pack("IIQ6Q", number, arch, 0, *args, *[0] * (6 - len(args)))
    at = value = 0
    while True:
        code, if_so, if_not, k = program[at]
        at += 1
        if code == 0x06:
            return k
        if code == 0x20:
            value, = struct.unpack_from("I", data, k)
        elif code == 0x54:
            value &= k
        elif code == 0x05:
            at += k
        else:
            at += if_so if {0x15: value == k, 0x25: value > k, 0x35: value >= k}[code] else if_not


def token(abi):
    return SECCOMP.seccomp_arch_resolve_name(abi.encode())


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("abi", ABIS.get(platform.machine(), []))
def test_the_filter_denies_exactly_its_list(abi, nested):
    program = load("filter_nested" if nested else "filter_strict")
    arch, first = (token("x86_64"), X32) if abi == "x32" else (token(abi), 0)

    def number(name):
        return SECCOMP.seccomp_syscall_resolve_name_arch(ctypes.c_uint32(token(abi)), name.encode())

    # libseccomp names the numbers of socketcall for these.
    socket, pair = (359, 360) if abi == "x86" else (number("socket"), number("socketpair"))

    names = DENIED if nested else DENIED + NESTING
    wanted = {number(name): EPERM for name in names if number(name) >= 0}
    wanted |= {socket: EPERM, pair: EPERM} | {first + each: ENOSYS for each in ABSENT}
    if number("fchmodat2") == -1:
        wanted[first + 452] = ENOSYS
    if not nested:
        wanted[number("clone3")] = ENOSYS
    found = {each: verdict(program, arch, each) for each in range(first, first + 1024)}
    assert {each: result for each, result in found.items() if result != ALLOW} == wanted

    high, user_namespace = 1 << 32, ALLOW if nested else EPERM
    assert [n for n in range(64) if verdict(program, arch, socket, n) == ALLOW] == FAMILIES
    assert [n for n in range(64) if verdict(program, arch, pair, n) == ALLOW] == [1]

    bits = [1 << n for n in range(32)]
    personas = [0, 0xffffffff, *bits, *(0xffffffff ^ bit for bit in bits)]
    allowed = [n for n in personas if verdict(program, arch, number("personality"), n) == ALLOW]
    assert allowed == [0, 0xffffffff, 8, 0x20000, 0x40000]

    for flags, mode, result in [(0o100, 0o4755, EPERM), (0o100, 0o2644, EPERM),
                                (0o20000000, 0o4755, EPERM), (0o100, 0o1777, ALLOW),
                                (0, 0o6755, ALLOW)]:
        assert verdict(program, arch, number("openat"), 0, 0, flags, mode) == result

    for call, args, result in [
            (number("ioctl"), [0, 0x5412], EPERM), (number("ioctl"), [0, high | 0x541c], EPERM),
            (number("ioctl"), [0, 0x5413], ALLOW), (socket, [high | 40], EPERM),
            (socket, [high | 38], EPERM), (socket, [high | 21], EPERM),
            (number("prlimit64"), [high | 1, 0, 8], EPERM),
            (number("prlimit64"), [1, 0, 0], ALLOW), (number("prlimit64"), [2, 0, 8], ALLOW),
            (number("unshare"), [NEW_USER | 0x20000], user_namespace),
            (number("clone"), [NEW_USER | 17], user_namespace), (number("clone"), [17], ALLOW)]:
        assert verdict(program, arch, call, *args) == result, (call, args)
    assert verdict(program, token("ppc64le"), 0) == KILL
