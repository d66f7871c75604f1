"""box diff --patch, held against the real git apply."""

import os
import random
import shutil
import stat

import pytest

from harness.boxes import create
from harness.repos import host

NAMES = [b"a", b"b", b"c.txt", b"two words", b" edge ", b'"quoted"', b"back\\slash", b"new\nline",
         b"tab\t", b"-dash", b"\xff\xfe", "żółć".encode(), b"\x1b[31m", b"a b", b"dev", b"null",
         b"x" * 200, b".gitx", b"cr\r", b"*?["]
LINES = [b"\n", b"}\n", b"\r\n", b"dos\r\n", b"-- a/x\n", b"++ b/x\n", b"@@ -1 +1 @@\n", b" \t\n",
         b"\\ No newline at end of file\n", b"diff --git a/a b/a\n", b"\xff\xc0\n", b"\x1b[2J\n"]


def some_lines(rng, count):
    return [rng.choice(LINES) if rng.random() < 0.5 else b"%d\n" % rng.randrange(50)
            for _ in range(count)]


def some_contents(rng):
    if rng.random() < 0.15:
        return b"\0" + rng.randbytes(rng.choice([0, 3, 51, 500, 65534, 65535, 140000]))
    return b"".join(some_lines(rng, rng.choice([0, 1, 2, 8, 80]))) + rng.choice([b"", b"", b"end"])


def edited(rng, contents):
    lines = contents.splitlines(keepends=True)
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(len(lines) + 1)
        lines[at:at + rng.randrange(4)] = some_lines(rng, rng.randrange(4))
    return b"".join(lines).removesuffix(rng.choice([b"", b"", b"\n"]))


def some_node(rng, depth):
    """A folder is a dict, a link its text, and a file its contents and mode."""
    chance = rng.random()
    if depth == 0 or (chance < 0.25 and depth < 3):
        count = 14 if depth == 0 else rng.randrange(1, 5)
        return {name: some_node(rng, depth + 1) for name in rng.sample(NAMES, count)}
    if chance < 0.4:
        return rng.choice([b"/nowhere", b"..", *NAMES])
    return some_contents(rng), rng.choice([0o644, 0o755])


def changed(rng, node, depth=0):
    if depth and rng.random() < 0.25:
        return some_node(rng, depth)
    if isinstance(node, dict):
        kept = {name: changed(rng, child, depth + 1) for name, child in node.items()
                if rng.random() < 0.85}
        return {**kept, rng.choice(NAMES): some_node(rng, depth + 1)}
    if isinstance(node, tuple):
        return (edited(rng, node[0]) if rng.random() < 0.7 else node[0],
                node[1] ^ rng.choice([0, 0, 0o111]))
    return node


def write_tree(path, node):
    if isinstance(node, dict):
        os.makedirs(path, exist_ok=True)
        for name, child in node.items():
            write_tree(os.path.join(os.fsencode(path), name), child)
    elif isinstance(node, bytes):
        os.symlink(node, path)
    else:
        with open(path, "wb") as file:
            file.write(node[0])
        os.chmod(path, node[1])


def read_tree(path):
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        path = os.fsencode(path)
        return {name: read_tree(os.path.join(path, name)) for name in os.listdir(path)}
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    with open(path, "rb") as file:
        return file.read(), stat.S_IMODE(mode)


def apply(user, patch, folder, *flags):
    user.host("git", "apply", "--whitespace=nowarn", *flags, input=patch, text=False, cwd=folder)


def round_trip(user, before, after):
    """Returns the patch, once it has led from one tree to the other and back."""
    copy = user.home / "copy"
    create(user)
    write_tree(user.project / "top", before)
    user.box("snapshot", "create")
    shutil.rmtree(user.project / "top")
    write_tree(user.project / "top", after)
    done = user.box("diff", "--patch", text=False)
    assert b"not in the patch" not in done.stderr
    user.box("snapshot", "create")
    assert user.box("snapshot", "diff", "--patch", "1", "2", text=False).stdout == done.stdout
    write_tree(copy / "top", before)
    apply(user, done.stdout, copy)
    assert read_tree(copy / "top") == after
    apply(user, done.stdout, copy, "-R")
    assert read_tree(copy / "top") == before
    return done.stdout


@pytest.mark.parametrize("seed", range(25))
def test_git_applies_random_changes_forwards_and_in_reverse(user, seed):
    rng = random.Random(seed)
    before = some_node(rng, 0)
    round_trip(user, before, changed(rng, before))


def test_every_kind_of_entry_can_become_every_other(user):
    kinds = [None, (b"", 0o644), (b"", 0o755), (b"text\n", 0o644), (b"text", 0o755),
             (b"\0one", 0o644), (b"\0two", 0o755), b"text", b"..", {b"in": (b"side\n", 0o644)}]
    pairs = {b"%d-%d" % (i, j): (old, new)
             for i, old in enumerate(kinds) for j, new in enumerate(kinds)}
    round_trip(user, *({name: pair[side] for name, pair in pairs.items() if pair[side]}
                       for side in (0, 1)))


def test_hunks_are_those_of_git_for_ordinary_edits(user):
    old = [b"%d\n" % n for n in range(100)]
    new = [b"first\n", *old[:10], *old[11:17], b"x\n", *old[17:24], b"y\n", *old[25:99], b"99"]
    patch = round_trip(user, {b"f": (b"".join(old), 0o644)}, {b"f": (b"".join(new), 0o644)})
    theirs = user.host("git", "diff", "--no-index", user.home / "copy/top/f", "top/f", status=1,
                       text=False).stdout
    assert patch[patch.index(b"@@"):] == theirs[theirs.index(b"@@"):]


def test_files_that_defeat_a_plain_search_still_get_a_patch(user):
    rng = random.Random(1)
    before, after = ({b"noise": (b"".join(rng.choices([b"0\n", b"1\n"], k=200_000)), 0o644),
                      b"turned": (b"".join(b"%d\n" % n for n in range(50_000)[::step]), 0o644)}
                     for step in (1, -1))
    round_trip(user, before, after)


def test_what_a_patch_cannot_carry_is_left_out_with_a_notice(user):
    outside = user.write("outside/file", "old\n")
    create(user, "project", "--snapshot-paths", ".", "--snapshot-paths", outside.parent)
    host(user, "mkdir .git; echo old | tee .git/data private >plain; cp -a . ../copy")
    user.box("snapshot", "create")
    host(user, r"""echo new | tee .git/data plain ../outside/file .GIT 'git~1' '.git .' 'a\.git' >x
                   ln -s x .gitmodules; ln -s x gi7eba~1; ln -s x GITMOD~1
                   mkdir empty; chmod 600 private; truncate -s 65M huge
                   echo secret >locked; chmod 0 locked""")
    done = user.box("diff", "--patch")
    for notice in ["(in .git): .git/data", f"(outside the project): {outside}",
                   "refuses): .GIT and 6 more", "(an empty folder): empty", "bit): private",
                   "64 MB): huge", "meanwhile): locked"]:
        assert notice in done.stderr
    shutil.rmtree(user.home / "copy/.git")
    apply(user, done.stdout.encode(), user.home / "copy")
    assert sorted(os.listdir(user.home / "copy")) == [".box", "plain", "private", "x"]
    assert (user.home / "copy/plain").read_text() == "new\n"


def test_a_folder_that_was_locked_does_not_pass_for_a_change_of_mode(user):
    create(user)
    host(user, "mkdir src; echo old >src/main")
    user.box("snapshot", "create")
    host(user, "echo new >src/main; chmod 0 src")
    assert "(unreadable, or gone meanwhile): src" in user.box("diff", "--patch").stderr


def test_a_link_is_shown_as_its_text_and_never_followed(user):
    user.write("secret/key", "hunter2\n")
    create(user)
    host(user, "mkdir d; echo old | tee d/key >key")
    user.box("snapshot", "create")
    host(user, "rm -r d key; ln -s ../secret d; ln -s ../secret/key key")
    patch = user.box("diff", "--patch").stdout
    assert "+../secret/key\n" in patch and "hunter2" not in patch
