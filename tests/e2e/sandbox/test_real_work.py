"""Everyday development in a box, with the real tools, laid out as version managers do."""

import json
import shutil
import sysconfig
import zipfile
from pathlib import Path

import pytest

from harness import boxes

TOKEN = "made-up-token"
CHROMIUM = ["chromium", "--headless", "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "/work/page.html"]


def install(user, program, folder):
    """Copies one of the system's programs into the home, and puts nothing on the PATH."""
    return user.write(f"{folder}/{program}", Path(shutil.which(program)).read_bytes(), 0o755)


def install_python(user, prefix):
    library = Path(sysconfig.get_path("stdlib"))
    python = install(user, "python3", f"{prefix}/bin")
    (user.home / prefix / "lib").mkdir()
    (user.home / prefix / "lib" / library.name).symlink_to(library)
    return python


def wheel(user):
    path = user.project / "greet-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("greet.py", "import sys\ndef main(): print(sys.base_prefix)\n")
        for name, text in {"METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
                           "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": "",
                           "entry_points.txt": "[console_scripts]\ngreet = greet:main\n"}.items():
            archive.writestr(f"greet-1.dist-info/{name}", text)
    return path.name


def test_npm_installs_a_local_package_with_the_node_of_nvm(user):
    node = install(user, "node", ".nvm/versions/node/v20/bin")
    (node.parent / "npm").symlink_to(Path(shutil.which("npm")).resolve())
    user.put_on_path(node.parent)
    for path in ".npmrc", node.parent.parent / "etc/npmrc":
        user.write(path, f"message={TOKEN}\n")
    user.write("project/package.json", '{"name": "app", "version": "1.0.0"}')
    user.write("project/dep/package.json", json.dumps(
        {"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "touch built"}}))
    user.write("project/dep/index.js", "console.log(process.execPath)")
    done = user.sh("npm pack --silent ./dep && npm install --offline --no-audit ./dep-1.0.0.tgz && "
                   "node -e 'require(\"dep\")' && ls ~/.npm && npm config get message")
    assert f"{node}\n" in done.stdout and "_cacache" in done.stdout and TOKEN not in done.stdout
    assert (user.project / "node_modules/dep/built").exists() and not (user.home / ".npm").exists()
    assert TOKEN in user.host("npm", "config", "get", "message").stdout


def test_cargo_builds_tests_and_installs_through_rustup_with_a_private_home(user):
    for program in "cargo", "rustc":
        install(user, program, ".rustup/toolchains/stable/bin")
    sysroot = Path(user.host("rustc", "--print", "sysroot").stdout.strip())
    (user.home / ".rustup/toolchains/stable/lib").symlink_to(sysroot / "lib")
    user.write(".rustup/settings.toml", 'default_toolchain = "stable"\n')
    proxy = user.write(".cargo/bin/rustup", """#!/bin/sh -e
        root=${RUSTUP_HOME:-$HOME/.rustup}
        name=$(cut -d '"' -f 2 "$root/settings.toml")
        exec "$root/toolchains/$name/bin/${0##*/}" "$@"\n""", 0o755)
    for program in "cargo", "rustc":
        (proxy.parent / program).symlink_to("rustup")
    credentials = user.write(".cargo/credentials.toml", f'[registry]\ntoken = "{TOKEN}"\n')
    user.put_on_path(".cargo/bin")
    user.write("project/Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\n')
    user.write("project/src/main.rs",
               'fn main() { println!("{}", env!("CARGO")) }\n#[test] fn runs() { main() }\n')
    boxes.create(user)
    boxes.start(user)
    assert "1 passed" in user.box("exec", "cargo", "test", "--offline").stdout
    user.box("exec", "cargo", "install", "--offline", "--debug", "--path", ".")
    assert user.box("exec", "app").stdout == f"{user.home}/.rustup/toolchains/stable/bin/cargo\n"
    user.box("exec", "test", "-e", credentials, status=1)
    assert {path.name for path in credentials.parent.iterdir()} == {"bin", "credentials.toml"}


def test_python_runs_through_the_shims_of_pyenv(user):
    python = install_python(user, ".pyenv/versions/3")
    user.write(".pyenv/version", "3\n")
    user.write(".pyenv/shims/python3", """#!/bin/sh -e
        root=${PYENV_ROOT:-$HOME/.pyenv}
        exec "$root/versions/$(cat "$root/version")/bin/python3" "$@"\n""", 0o755)
    user.put_on_path(".pyenv/shims")
    done = user.box("run", "python3", "-c", "import ssl, sys; print(sys.executable)")
    assert done.stdout == f"{python}\n"


@pytest.mark.parametrize("prefix, flags", [
    (".pyenv/versions/3", []), (".local/share/uv/python/cpython-3", []),
    ("miniconda3/envs/a", []), (".pyenv/versions/3", ["--copies"])])
def test_a_venv_from_the_host_runs_with_a_base_that_is_not_on_the_path(user, prefix, flags):
    user.host(install_python(user, prefix), "-m", "venv", "--without-pip", *flags, ".venv")
    done = user.box("run", "/work/.venv/bin/python", "-c",
                    "import sys; print(sys.prefix, sys.base_prefix)")
    assert done.stdout == f"/work/.venv {user.home / prefix}\n"


def test_pip_installs_into_an_active_venv_from_the_host(user):
    user.host("python3", "-m", "venv", ".venv")
    activated = '. .venv/bin/activate && exec "$@"'
    done = user.host("sh", "-c", activated, "sh", "box", "run", "sh", "-c",
                     f"pip install -q --no-index {wheel(user)} && greet && echo $VIRTUAL_ENV")
    assert done.stdout == f"/usr\n{user.project}/.venv\n"
    assert user.host(".venv/bin/greet").stdout == "/usr\n"


def test_make_builds_in_parallel_and_gdb_debugs_the_result(user):
    user.write("project/Makefile", "CFLAGS = -g\napp: app.o twice.o\n")
    user.write("project/app.c", "int twice(int);\nint main(void) { return twice(21); }\n")
    user.write("project/twice.c", "int twice(int n) { return 2 * n; }\n")
    user.box("run", "make", "-j2")
    steps = [word for step in ("break twice", "run", "backtrace", "set var n = 3", "continue")
             for word in ("-ex", step)]
    done = user.box("run", "gdb", "-batch", *steps, "./app")
    assert "twice (n=21) at twice.c:1" in done.stdout and "exited with code 06" in done.stdout
    assert "randomization" not in done.stderr


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_python_multiprocessing_has_pools_managers_and_shared_memory(user, method):
    user.write("project/work.py", f"""
import multiprocessing as mp
from multiprocessing.shared_memory import ShareableList
if __name__ == "__main__":
    mp.set_start_method("{method}")
    with mp.Pool(2) as pool, mp.Manager() as manager:
        shared = ShareableList(manager.list(pool.map(abs, [-1, -2])))
        print(pool.apply(sum, [shared]))
        shared.shm.unlink()
""")
    assert user.box("run", "python3", "work.py").stdout == "3\n"


@pytest.mark.parametrize("box_flags, own_flags", [([], ["--no-sandbox"]), (["--allow-nested"], [])])
def test_headless_chromium_runs_a_page(user, box_flags, own_flags):
    user.write("project/page.html", "<body><script>document.write(6 * 7, 'nd')</script>")
    done = user.box("run", "--no-net", *box_flags, "--", *CHROMIUM, *own_flags, timeout=180)
    assert "42nd" in done.stdout


def test_the_sandbox_of_chromium_needs_allow_nested(user):
    done = user.box("run", "--no-net", "--", *CHROMIUM, status=None)
    assert done.returncode != 0 and "sandbox" in done.stderr


def test_bwrap_runs_inside_only_with_allow_nested(user):
    bwrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev",
             "--tmpfs", "/tmp", "--hostname", "inner", "uname", "-n"]
    assert "namespace" in user.box("run", *bwrap, status=1).stderr
    assert user.box("run", "--allow-nested", *bwrap).stdout == "inner\n"


def test_npm_takes_a_named_npmrc_and_installs_programs_onto_the_path(user):
    user.write(".npmrc", f"message={TOKEN}\n")
    user.write("project/package.json", '{"name": "hi", "version": "1.0.0", "bin": "hi.js"}')
    user.write("project/hi.js", "#!/usr/bin/env node\nconsole.log('hi')\n", 0o755)
    done = user.sh("npm install --silent --offline -g --prefix ~/.local . && hi && "
                   "npm config get message", "-v", "~/.npmrc:/box/.npmrc:ro")
    assert done.stdout == f"hi\n{TOKEN}\n"
