"""A manifest's archives: what they unpack to, and their limits."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pytest

from harness.manifests import build, made, mode, refused, tree

ENTRY = {"path": "x", "archive": "a"}


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, io.BytesIO(data)


def link(name, target, kind=tarfile.SYMTYPE):
    return member(name, type=kind, linkname=str(target))


def write_tar(user, *members, packing="gz", **options):
    with tarfile.open(user.write("spec/a", ""), f"w:{packing}", **options) as archive:
        for each in members:
            archive.addfile(*each)


def write_zip(user, files):
    with zipfile.ZipFile(user.write("spec/a", ""), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)


@pytest.mark.parametrize("packing", ["", "gz", "bz2", "xz"])
def test_a_tar_file_keeps_contents_modes_times_and_links(user, packing):
    write_tar(user, member("./top/", type=tarfile.DIRTYPE, mode=0o755),
              member("top/ro", type=tarfile.DIRTYPE, mode=0o550),
              member("top/ro/grüß", b"run", mode=0o750, mtime=2000), link("top/soft", "ro/grüß"),
              link("top/hard", "top/ro/grüß", tarfile.LNKTYPE), packing=packing)
    build(user, [{**ENTRY, "strip": 1}])
    top = made(user) / "x"
    assert tree(top) == {"ro": None, "ro/grüß": b"run", "soft": "ro/grüß", "hard": b"run"}
    assert (mode(top / "ro"), mode(top / "hard")) == (0o750, 0o750)
    assert (top / "hard").stat().st_mtime == 2000


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_name_need_not_be_text(user, form):
    write_tar(user, member("a\udcff\n", b"1"), format=form)
    build(user, [ENTRY])
    assert os.listdir(bytes(made(user) / "x")) == [b"a\xff\n"]


def test_a_zip_file_unpacks(user):
    write_zip(user, {"a/é.txt": "one", "empty/": ""})
    build(user, [{"path": ".", "archive": "a"}])
    assert tree(made(user)) == {"a": None, "a/é.txt": b"one", "empty": None}


def test_no_member_leaves_the_workspace(user):
    outside = user.write("outside/file", "mine").parent
    for members, cause in [
            ([member("../../outside/new")], "cannot leave"),
            ([member(f"{outside}/new")], "is absolute"),
            ([link("out", outside), member("out/new")], "'out' is a link"),
            ([link("up", ".."), member("up/new")], "'up' is a link"),
            ([link("hard", "/etc/passwd", tarfile.LNKTYPE)], "is absolute"),
            ([link("up", ".."), link("hard", "up/file", tarfile.LNKTYPE)], "no earlier file")]:
        write_tar(user, *members)
        assert cause in refused(user, [ENTRY])
    write_zip(user, {"../new": ""})
    assert "cannot leave" in refused(user, [ENTRY])
    write_tar(user, link("file", outside / "file"), member("file", b"theirs"), link("out", outside))
    assert "is a link" in refused(user, [ENTRY, {"path": "x/out/new", "text": ""}])
    build(user, [ENTRY])
    assert tree(made(user) / "x") == {"file": b"theirs", "out": str(outside)}
    assert tree(outside) == {"file": b"mine"}


def test_devices_setuid_bits_and_a_box_are_left_out(user):
    write_tar(user, member("tool", b"1", mode=0o6755), member("null", type=tarfile.CHRTYPE),
              member("fifo", type=tarfile.FIFOTYPE), member(".box/profile/evil"),
              link("sub/.box", "/"))
    said = build(user, [{"path": ".", "archive": "a"}]).stderr
    assert "no file, folder or link (2)" in said and "left out its .box" in said
    assert tree(made(user)) == {"tool": b"1", "sub": None} and mode(made(user) / "tool") == 0o755
    assert not (made(user) / ".box/profile").exists()


def test_a_damaged_archive_is_refused(user):
    write_tar(user, member("a", os.urandom(100000)))
    whole = (user.home / "spec/a").read_bytes()
    write_zip(user, {"a": os.urandom(1000)})
    flipped = bytearray((user.home / "spec/a").read_bytes())
    flipped[500] ^= 1
    for data in whole[:50000], bytes(flipped), b"<html>not found</html>", b"":
        user.write("spec/a", data)
        assert "no whole tar or zip file" in refused(user, [ENTRY])


@pytest.mark.parametrize("packer", ["gzip", "bzip2", "xz", "zstd"])
def test_a_packed_file_is_read_on_to_its_checksum(user, packer):
    def pack(data):
        return user.host(packer, input=data, text=False).stdout

    data = os.urandom(200000)
    write_tar(user, member("a", data), packing="")
    plain = (user.home / "spec/a").read_bytes() + bytes(300000)
    whole = pack(plain)
    for bad in whole[:5000] + b"XXXX" + whole[5004:], whole[:-3], whole[:20]:
        user.write("spec/a", bad)
        assert "no whole tar or zip file" in refused(user, [ENTRY])
    user.write("spec/a", pack(plain[:1000]) + pack(plain[1000:]))
    build(user, [ENTRY])
    assert tree(made(user) / "x") == {"a": data}


def test_what_follows_the_last_member_counts_towards_the_limit(user):
    write_tar(user, member("a"), packing="")
    user.write("spec/a", gzip.compress((user.home / "spec/a").read_bytes() + bytes(4 << 20)))
    assert 'raise "unpacked_mb"' in refused(user, [ENTRY], limits={"unpacked_mb": 1})


def test_a_tar_file_that_is_cut_between_members_is_refused(user):
    write_tar(user, member("a", b"1"), member("b"), packing="")
    user.write("spec/a", (user.home / "spec/a").read_bytes()[:1024])
    assert "cut short" in refused(user, [ENTRY])


def test_an_archive_that_box_cannot_read_says_what_would_do(user):
    user.write("spec/a", lzma.compress(bytes(10240), lzma.FORMAT_ALONE))
    assert "gzip, bzip2, xz or zstd" in refused(user, [ENTRY])
    write_zip(user, {"a": bytes(100)})
    locked = bytearray((user.home / "spec/a").read_bytes())
    locked[6] = locked[locked.index(b"PK\1\2") + 8] = 1
    user.write("spec/a", bytes(locked))
    assert "needs a password" in refused(user, [ENTRY])


def test_stripping_everything_is_an_error(user):
    write_tar(user, member("a"))
    assert "leaves nothing" in refused(user, [{**ENTRY, "strip": 1}])


def make_sparse(user):
    user.host("sh", "-ec", "truncate -s 3M big; echo >>big; tar cSf a big", cwd=user.home / "spec")


@pytest.mark.parametrize("key, enough, make", [
    ("input_mb", 2, lambda user: write_tar(user, member("a", os.urandom(3 << 19)))),
    ("unpacked_mb", 3, lambda user: write_tar(user, member("a", bytes(3 << 20)))),
    ("unpacked_mb", 3, lambda user: write_zip(user, {name: bytes(1 << 20) for name in "abc"})),
    ("unpacked_mb", 4, make_sparse),
    ("unpacked_mb", 3, lambda user: write_tar(
        user, member("a", bytes(1 << 20)), *(link(name, "a", tarfile.LNKTYPE) for name in "bc"))),
    ("members", 50, lambda user: write_tar(user, *(member(str(n)) for n in range(50)))),
    ("members", 5, lambda user: write_tar(user, member("a/b/c/d/e")))])
def test_a_limit_refuses_what_goes_past_it_and_nothing_less(user, key, enough, make):
    user.write("spec/a", "")
    make(user)
    assert f'raise "{key}"' in refused(user, [ENTRY], limits={key: enough - 1})
    build(user, [ENTRY], limits={key: enough})


def test_the_limits_count_all_entries_together(user):
    write_tar(user, member("a", bytes(1 << 20)))
    user.write("spec/file", bytes(1 << 20))
    entries = [ENTRY, {"path": "y", "local": "file"}]
    assert "entry 2 (y): this takes more than 1 MiB" in refused(user, entries,
                                                                limits={"unpacked_mb": 1})


def test_a_bomb_is_refused_by_default_and_a_manifest_cannot_lift_that_unasked(user):
    user.write("spec/a", "")
    user.host("sh", "-ec", "truncate -s 5G big; tar cSf a big; rm big", cwd=user.home / "spec")
    assert "more than 4096 MiB" in refused(user, [ENTRY])
    assert "add -f" in refused(user, [ENTRY], limits={"unpacked_mb": 6000})
    build(user, [ENTRY], "-f", limits={"unpacked_mb": 6000})
    assert (made(user) / "x/big").stat().st_size == 5 << 30
