"""box fs patch, with the diffs that git and diff make."""

import base64
import hashlib
import json
import os
import random
import shutil
import subprocess
import zlib

import pytest

from harness.boxes import create, status_of

LINES = "".join(f"line {number}\n" for number in range(1, 41))
EDIT = "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"


@pytest.fixture(autouse=True)
def project(user):
    create(user)


def state(folder):
    return {str(path.relative_to(folder)): os.readlink(path) if path.is_symlink()
            else None if path.is_dir() else (path.read_bytes(), path.stat().st_mode & 0o777)
            for path in folder.rglob("*") if not {".git", ".box"} & set(path.parts)}


def patch(user, text, *flags, **options):
    data = text.encode() if isinstance(text, str) else text
    return user.box("fs", "patch", *flags, input=data, text=False, **options)


def refused(user, text, *flags):
    before = state(user.project)
    error = status_of(user, "fs", "patch", *flags, input=text)["error"]
    assert state(user.project) == before
    return error


def sh(user, script, folder, **options):
    return user.host("sh", "-ec", 'git() { command git -c user.name=n -c user.email=n@example.com '
                     '"$@"; }; ' + script, cwd=user.home / folder, text=False, **options).stdout


def fill(user, folder):
    for name in "edited", "moved", "gone/deep/f", "with space", "tab\tand é", "source", "to-folder":
        user.write(f"{folder}/{name}", LINES.replace("line", name))
    user.write(f"{folder}/unended", "a\nb")
    user.write(f"{folder}/ended", "a\nb\n")
    user.write(f"{folder}/dos", "a\r\nb\r\n")
    user.write(f"{folder}/to-file/f", "-- a\n")


CHANGES = """sed -i -e 1d -e '20s/$/!/' -e '$a more' edited; rm -r gone; mkdir -p new/deep
    echo new > new/deep/f; echo x >> 'with space'; echo x >> tab*; echo >> unended
    printf 'a\\nc' > ended; printf 'a\\r\\nc\\r\\n' > dos; echo '++ b' > to-file/f"""


@pytest.mark.parametrize("command", [
    "diff --cached", "diff --cached -C -C", "diff --cached -U0 --no-renames",
    "diff --cached --no-prefix", "-c diff.mnemonicPrefix -c core.quotePath=false diff --cached"])
def test_gits_diffs_give_the_same_tree(user, command):
    for folder in "project", "theirs":
        fill(user, folder)
        sh(user, ": > empty; ln -s edited link; ln -s new was-link", folder)
    diff = sh(user, f"""git init -q; git add -A; git commit -qm .; {CHANGES}
        mv moved 'new/moved on'; echo x >> new/moved*; cp source copy; echo x >> source
        chmod +x ended; rm empty; : > 'new empty'; ln -sf dos link; ln -s ../x new/link
        mv to-folder z; rm -r to-file was-link; mkdir to-folder was-link; echo 1 > to-folder/f
        echo 2 > to-file; echo 3 > was-link/f; git add -A; git {command}""", "theirs")
    before = state(user.project)
    planned = patch(user, diff, "--dry-run").stdout
    assert state(user.project) == before
    assert patch(user, diff).stdout == planned
    assert state(user.project) == state(user.home / "theirs")


def test_a_series_of_commits_applies_in_order(user):
    for folder in "project", "theirs":
        fill(user, folder)
    diff = sh(user, """git init -q; save() { git add -A; git commit -qm '- a list'; }; save
        echo 1 >> moved; save; mv moved second; save; cp second third; echo 2 >> second; save
        mv edited x; mv source edited; mv x source; save
        git format-patch -B -M -C --stdout HEAD~4""", "theirs")
    patch(user, diff)
    assert state(user.project) == state(user.home / "theirs")


def test_diffs_of_two_trees_or_two_files_apply(user):
    for folder in "project", "old", "new":
        fill(user, folder)
    sh(user, CHANGES, "new")
    user.write("trees.diff", sh(user, "diff -ruN old new", ".", status=1, env={"TZ": "EST5"}))
    user.box("fs", "patch", user.home / "trees.diff")
    assert state(user.project) == state(user.home / "new")
    shutil.copy(user.home / "new/dos", user.home / "new/dos.orig")
    patch(user, sh(user, "echo x >> dos; diff -u dos.orig dos", "new", status=1))
    assert (user.project / "dos").read_bytes() == b"a\r\nc\r\nx\n"


def test_a_hunk_that_has_moved_goes_to_the_closest_match(user):
    file = user.write("project/f", "a\nb\nc\n" + LINES + "a\nb\nc\n", 0o600)
    done = patch(user, EDIT.replace("-1,3 +1,3", "-35,3 +35,3").rstrip(), "--json")
    assert json.loads(done.stdout) == [{"path": "f", "change": "changed", "from": None}]
    assert state(user.project) == {file.name: (f"a\nb\nc\n{LINES}a\nB\nc\n".encode(), 0o600)}


@pytest.mark.parametrize("second, name, words", [
    ("--- a/g\n+++ b/g\n@@ -1 +1 @@\n-other\n+x\n", "EINVAL", "g: hunk 1 (line 10"),
    ("--- a/g\n+++ b/g\n@@ -1 +1,2 @@\n g\n+h\n", "EINVAL", "must end the file"),
    ("--- a/g\n+++ b/g\n@@ -1 +1 @@\n-g\n+x\n+y\n", "EINVAL", "more lines"),
    ("--- a/g\n+++ b/g\n@@ -1,2 +1,2 @@\n-g\n", "EINVAL", "do not add up"),
    ("--- a/g\n+++ b/g\n@@\n-g\n", "EINVAL", "a hunk begins"),
    ("--- a/g\n+++ /dev/null\n@@ -1 +0,0 @@\n-g\n", "EINVAL", "holds more"),
    ("--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+x\n", "EEXIST", "exists already"),
    ("--- /dev/null\n+++ b/d\n@@ -0,0 +1 @@\n+x\n", "EISDIR", "/work/d"),
    ("--- /dev/null\n+++ /usr/x\n@@ -0,0 +1 @@\n+x\n", "EACCES", "/usr/x"),
    ("--- a/missing\n+++ b/missing\n@@ -1 +1 @@\n-a\n+b\n", "ENOENT", "/work/missing"),
    ("--- /dev/zero\n+++ /dev/zero\n@@ -1 +1 @@\n-a\n+b\n", "EINVAL", "device"),
    ("diff --git a/g b/g\nindex 1..2 100644\nGIT binary patch\n", "EINVAL", "binary"),
    # Only the last rename can tell that the name has become a folder.
    ("--- a/g\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-g\n-h\n--- /dev/null\n+++ b/n/f\n@@ -0,0 +1 @@\n"
     "+x\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n", "EEXIST", "/work/n")])
def test_one_bad_part_keeps_all_from_being_applied(user, second, name, words):
    user.write("project/f", "a\nb\nc\n")
    user.write("project/g", "g\nh\n")
    user.write("project/d/f", "")
    error = refused(user, EDIT + second)
    assert error["errno_name"] == name and words in error["message"]
    patch(user, EDIT)


def test_input_that_is_no_whole_patch_is_refused(user):
    user.write("project/f", "a\nb\nc\n")
    assert "no unified diff" in refused(user, "")["message"]
    assert "--length" in refused(user, EDIT, "--length", "999")["message"]
    assert refused(user, EDIT + "\n" * (32 << 20))["errno_name"] == "EFBIG"


def test_patches_at_the_same_time_lose_no_change(user):
    file = user.write("project/f", LINES)
    calls = [user.spawn("box", "fs", "patch", stdin=subprocess.PIPE) for _ in range(12)]
    for number, call in enumerate(calls, 1):
        call.stdin.write(f"--- f\n+++ f\n@@ -{number} +{number} @@\n-line {number}\n+done\n")
    for call in calls:
        call.stdin.close()
    assert [call.wait() for call in calls] == [0] * 12
    assert file.read_text().count("done") == 12


def own_diff(user, *flags):
    """Changes the project, and returns its diff and its new state after undoing that."""
    for name, contents in {"edited": b"\0old", "gone": b"\0", "to-text": b"\0\n", "emptied": b"\0",
                           "to-bytes": b"a\n", "to-link": b"\0", "text": b"a\n"}.items():
        user.write(f"project/{name}", contents)
    user.box("exec", "--snapshot", "sh", "-ec", r"""
        head -c 200000 /dev/urandom >edited; rm gone to-link; ln -s text to-link; echo b >>text
        echo a >to-text; printf '\0' >to-bytes; : >emptied; printf '\0new' >'a "é'; chmod +x a*""")
    diff, wanted = user.box("diff", *flags).stdout, state(user.project)
    user.box("stop")
    user.box("undo", "-f")
    assert state(user.project) != wanted
    return diff, wanted


def test_what_box_diff_writes_applies_with_its_binary_files(user):
    diff, wanted = own_diff(user, "--patch")
    middle = diff.index("\nz", len(diff) // 2) + 5
    flipped = diff[:middle] + "01"[diff[middle] == "0"] + diff[middle + 1:]
    for damaged in flipped, diff[:middle], diff[:middle - 4]:
        assert "damaged" in refused(user, damaged)["message"]
    user.write("project/edited", b"\0odd")
    assert "other contents" in refused(user, diff)["message"]
    user.write("project/edited", b"\0old")
    patch(user, diff)
    assert state(user.project) == wanted


def test_a_binary_file_whose_contents_cannot_be_read_refuses_the_patch(user):
    for_people = ("diff --git a/n b/n\nnew file mode 100644\nindex 000000000000..f76dd238ade0\n"
                  "Binary file: 0 -> 1 bytes\n")
    assert "box diff --patch" in refused(user, for_people)["message"]
    user.write("other/zeros", bytes(1000))
    of_git = sh(user, "git init -q; git add .; git diff --cached", "other").decode()
    assert "git diff --binary" in refused(user, of_git)["message"]


NOISE = b"\0" + random.Random(1).randbytes(300000)


def fill_with_binary_files(user):
    for folder in "project", "theirs":
        for name, contents in {"edited": NOISE, "moved": NOISE[::-1], "replaced": b"\0old",
                               "gone": NOISE[:999], "emptied": b"\0", "was-text": b"a\n"}.items():
            user.write(f"{folder}/{name}", contents)


BINARY_CHANGES = r"""git add -A; git commit -qm .; rm gone; : >emptied; printf '\0' >was-text
    printf new | dd of=edited bs=1 seek=200000 conv=notrunc; head -c 99999 /dev/zero >replaced
    mv moved 'moved on'; echo more >>'moved on'; printf '\0new' >new; chmod +x new; git add -A"""


def test_gits_binary_diffs_apply_in_both_directions(user):
    fill_with_binary_files(user)
    before = state(user.project)
    diff = sh(user, f"git init -q; {BINARY_CHANGES}; git diff --cached --binary", "theirs")
    assert b"\nliteral " in diff and b"\ndelta " in diff and b"\nrename from " in diff
    patch(user, diff)
    assert state(user.project) == state(user.home / "theirs")
    patch(user, sh(user, "git diff --cached --binary -R", "theirs"))
    assert state(user.project) == before


def test_a_series_of_binary_commits_applies_in_order(user):
    fill_with_binary_files(user)
    patch(user, sh(user, f"""git init -q; {BINARY_CHANGES}; git commit -qm 1; echo x >>edited
        git commit -qam 2; git format-patch --stdout HEAD~2""", "theirs"))
    assert state(user.project) == state(user.home / "theirs")


def test_binary_files_of_every_length_have_the_id_that_git_gives_them(user):
    for length in range(1, 140):
        user.write(f"theirs/{length}", NOISE[:length])
    patch(user, sh(user, "git init -q; git add .; git diff --cached --binary", "theirs"))
    assert state(user.project) == state(user.home / "theirs")


@pytest.mark.parametrize("name", ["edited", "replaced", "gone"])
def test_a_binary_diff_is_refused_for_other_contents_of_the_same_size(user, name):
    fill_with_binary_files(user)
    diff = sh(user, f"git init -q; {BINARY_CHANGES}; git diff --cached --binary", "theirs").decode()
    right = (user.project / name).read_bytes()
    user.write(f"project/{name}", right[:2] + bytes([right[2] ^ 1]) + right[3:])
    error = refused(user, diff)["message"]
    assert f"{name}: " in error and "other contents" in error
    user.write(f"project/{name}", right)
    patch(user, diff)


def test_of_a_sha256_repositorys_binary_diffs_only_literals_can_be_checked(user):
    fill_with_binary_files(user)
    sh(user, f"git init -q --object-format=sha256; {BINARY_CHANGES}", "theirs")
    delta = sh(user, "git diff --cached --binary edited", "theirs").decode()
    assert "SHA-1" in refused(user, delta)["message"]
    literal = sh(user, "git diff --cached --binary replaced", "theirs").decode()
    patch(user, literal)
    assert (user.project / "replaced").read_bytes() == bytes(99999)
    assert "other contents" in refused(user, literal)["message"]


def block(kind, data, size=None):
    """One part of a binary patch. Its header gives `size`, which need not be true."""
    packed = zlib.compress(data)
    text = f"{kind} {len(data) if size is None else size}\n"
    for at in range(0, len(packed), 26):
        line = packed[at:at + 26]
        text += chr(ord("A") + len(line) - 1) + base64.b85encode(line, pad=True).decode() + "\n"
    return text + "\n"


def binary_patch(forward, new, old=b"\0old"):
    ids = [hashlib.sha1(b"blob %d\0%s" % (len(side), side)).hexdigest() for side in (old, new)]
    return (f"diff --git a/f b/f\nindex {ids[0]}..{ids[1]} 100644\nGIT binary patch\n"
            + forward + block("literal", old))


# A delta: the old size, the new size, "copy 3 bytes from offset 1", and "insert 2 bytes".
OLDER = bytes([4, 5, 0x91, 1, 3, 2]) + b"er"


@pytest.mark.parametrize("forward, name, words", [
    (block("literal", b"older", size=(64 << 20) + 1), "EFBIG", "over 64 MiB"),
    (block("literal", b"older", size=1 << 62), "EFBIG", "over 64 MiB"),
    (block("delta", bytes([4, 0x81, 0x80, 0x80, 0x20])), "EFBIG", "over 64 MiB"),
    (block("literal", bytes(1 << 20), size=5), "EINVAL", "damaged"),
    (block("literal", b"older", size=6), "EINVAL", "damaged"),
    (block("literal", b"other"), "EINVAL", "damaged"),
    (block("delta", OLDER[:-1]), "EINVAL", "damaged"),
    (block("delta", OLDER + b"\1x"), "EINVAL", "damaged"),
    (block("delta", bytes([4, 5, 0x91, 1, 5])), "EINVAL", "damaged")],
    ids=["over-cap", "huge", "delta-over-cap", "longer", "shorter", "wrong-id", "delta-cut",
         "delta-longer", "copy-past-end"])
def test_a_binary_part_that_is_too_large_or_wrong_is_refused(user, forward, name, words):
    file = user.write("project/f", b"\0old")
    error = refused(user, binary_patch(forward, b"older"))
    assert error["errno_name"] == name and words in error["message"]
    patch(user, binary_patch(block("delta", OLDER), b"older"))
    assert file.read_bytes() == b"older"


def test_the_size_of_binary_parts_is_checked_before_any_is_inflated(user):
    file = user.write("project/f", b"\0old")
    # Inflating any of these would show that it is damaged.
    error = refused(user, binary_patch(block("literal", b"x", size=64 << 20), b"x") * 4)
    assert error["errno_name"] == "EFBIG" and "over 256 MiB" in error["message"]
    largest = bytes(64 << 20)
    patch(user, binary_patch(block("literal", largest), largest))
    assert file.stat().st_size == len(largest)
