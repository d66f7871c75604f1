"""A manifest's repositories, from folders and from servers."""

import base64
import http.server
import os
import ssl
import subprocess
import threading

import pytest

from harness.manifests import build, made, refused, tree
from harness.network import ADDRESS
from harness.repos import host, repository


@pytest.fixture
def source(user):
    """`file` reads one, two and three on main, the first tagged v1; and side on that branch."""
    path = repository(user, "spec/repo")
    host(user, "git tag -am v1 v1; git checkout -qb side; echo side >file; git commit -qam side\n"
         "git checkout -q main\n"
         "for n in two three; do echo $n >file; git commit -qam $n; done", cwd=path)
    return path


@pytest.fixture
def server(user, internet, source):
    """Serves the repository over TLS, and notes each request's Host and Authorization.

    Below /smart, `git http-backend` answers."""
    host(user, "git update-server-info", cwd=source)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            serving.seen.append((self.headers["Host"], self.headers["Authorization"]))
            path, _, query = self.path.removeprefix("/smart").partition("?")
            env = {f"HTTP_{name.upper().replace('-', '_')}": self.headers[name]
                   for name in self.headers}
            env.update(user.env, GIT_PROJECT_ROOT=str(source), GIT_HTTP_EXPORT_ALL="1",
                       PATH_INFO=path, QUERY_STRING=query, REQUEST_METHOD=self.command,
                       CONTENT_TYPE=self.headers["Content-Type"] or "")
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            answer = subprocess.run(["git", "http-backend"], env=env, input=body,
                                    capture_output=True, check=False).stdout
            head, _, body = answer.partition(b"\r\n\r\n")
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n%s\r\n\r\n%s"
                             % (len(body), head, body))

        def do_GET(self):
            if self.path.startswith("/smart"):
                return self.do_POST()
            serving.seen.append((self.headers["Host"], self.headers["Authorization"]))
            if not self.path.startswith("/moved"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", serving.url.replace("www", "api") + self.path[7:])
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    serving = http.server.ThreadingHTTPServer(
        (ADDRESS, 0), lambda *given: Handler(*given, directory=source / ".git"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(internet.cert, internet.key)
    serving.socket = context.wrap_socket(serving.socket, server_side=True)
    serving.seen, serving.url = [], f"https://www.example.com:{serving.server_port}/"
    user.env["GIT_SSL_CAINFO"] = str(internet.authority)
    threading.Thread(target=serving.serve_forever, args=[0.01]).start()
    yield serving
    serving.shutdown()
    serving.server_close()


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_repository_is_checked_out_at_each_kind_of_ref(user, source, server, is_remote):
    origin = server.url + "smart/" if is_remote else str(source)
    second = host(user, "git rev-parse main~", cwd=source).strip()
    host(user, "git update-ref refs/pull/1/head side", cwd=source)
    wanted = {"default": ({}, "three", "main"), "branch": ({"ref": "side"}, "side", "side"),
              "tag": ({"ref": "v1"}, "one", ""), "commit": ({"ref": second}, "two", ""),
              "short": ({"ref": second[:8]}, "two", ""),
              "pull": ({"ref": "refs/pull/1/head"}, "side", ""),
              "shallow": ({"ref": second, "depth": 1}, "two", "")}
    entries = [{"path": name, "git": origin if is_remote else "repo", **keys}
               for name, (keys, *_) in wanted.items()]
    assert build(user, entries, "--allow-net", ADDRESS, "--allow-net",
                 "www.example.com").stderr == ""
    for name, (_, text, branch) in wanted.items():
        said = host(user, "cat file; git status --short; git fsck --no-dangling; git branch "
                    "--show-current; git remote get-url origin", cwd=made(user) / name)
        assert said.split() == [text, *branch.split(), origin], name
    assert host(user, "git rev-list --count HEAD", cwd=made(user) / "shallow") == "1\n"


def test_a_repository_can_be_the_workspace_and_the_box_can_commit(user, source):
    build(user, [{"path": "TASK.md", "text": "do"}, {"path": ".", "git": f"file://{source}"}])
    script = "git add -A; git commit -qm task; git ls-files"
    assert user.box("exec", "-b", "ws", "sh", "-ec", script).stdout == "TASK.md\nfile\n"


@pytest.mark.parametrize("keys, cause", [({"ref": "nope"}, "nope"), ({"ref": "0" * 40}, "the ref"),
                                         ({"git": "."}, "not the top of a repository")])
def test_a_clone_that_fails_says_why(user, source, keys, cause):
    assert cause in refused(user, [{"path": "a", "git": "repo", **keys}])


def test_a_bare_repository_and_a_bundle_can_be_cloned(user, source):
    host(user, "git clone -q --bare . ../bare; git bundle create -q ../bundle --all", cwd=source)
    build(user, [{"path": name, "git": name, "ref": "v1"} for name in ("bare", "bundle")])
    assert tree(made(user) / "bare") == tree(made(user) / "bundle") == {"file": b"one\n"}


def test_two_repositories_do_not_mix(user, source):
    assert "there already" in refused(user, [{"path": "a", "git": "repo"}] * 2)


def test_a_repository_brings_no_box_no_hook_and_no_way_out(user, source):
    outside = user.write("outside/file", "").parent
    user.write(source / ".box/profile/evil", "")
    (source / "out").symlink_to(outside)
    host(user, "git add -A; git commit -qm more", cwd=source)
    user.write(source / ".git/hooks/post-checkout", f"#!/bin/sh\ntouch {outside}/ran\n", 0o755)
    entry = {"path": ".", "git": "repo"}
    assert "'out' is a link" in refused(user, [entry, {"path": "out/new", "text": ""}])
    assert "left out its .box" in build(user, [entry]).stderr
    assert not (made(user) / ".box/profile").exists() and tree(outside) == {"file": b""}
    assert not (made(user) / ".git/hooks/post-checkout").exists()


def test_a_small_history_of_a_huge_tree_is_refused(user, source):
    host(user, """id=$(git hash-object -w file) kind='100644 blob'
         for level in $(seq 10); do
             id=$(for n in $(seq 10); do printf '%s %s\\t%s\\n' "$kind" $id $n; done | git mktree)
             kind='040000 tree'
         done
         git branch huge $(git commit-tree -m huge $id)""", cwd=source)
    assert 'raise "members"' in refused(user, [{"path": "a", "git": "repo", "ref": "huge"}])


@pytest.mark.parametrize("key, data", [("input_mb", os.urandom), ("unpacked_mb", bytes)])
def test_a_clone_keeps_to_the_limits(user, source, key, data):
    user.write(source / "big", data(3 << 19))
    host(user, "git add -A; git commit -qm big", cwd=source)
    assert f'raise "{key}"' in refused(user, [{"path": "a", "git": "repo"}], limits={key: 1})
    build(user, [{"path": "a", "git": "repo"}], limits={key: 2})


@pytest.mark.parametrize("approval", [["-f"], ["--allow-net", "*.example.com"]])
def test_cloning_from_a_server_needs_approval(user, server, approval):
    entries, local = [{"path": ".", "git": server.url}], ["--allow-net", ADDRESS]
    assert f"--allow-net www.example.com:{server.server_port}" in refused(user, entries, *local)
    assert not server.seen
    build(user, entries, *local, *approval)
    assert tree(made(user)) == {"file": b"three\n"}
    assert "www.example.com" not in user.box("config", "-b", "ws").stdout


@pytest.mark.parametrize("wide", [["--allow-net", "*.example.com"], ["--no-sandbox"]])
def test_a_clone_reaches_only_its_own_host(user, server, wide):
    said = refused(user, [{"path": ".", "git": server.url + "moved/"}], "-f", *wide,
                   "--allow-net", ADDRESS)
    assert "refused" in said and {name.split(".")[0] for name, _ in server.seen} == {"www"}


def test_a_denied_host_stays_denied(user, server):
    refused(user, [{"path": ".", "git": server.url}], "-f", "--allow-net", ADDRESS, "--deny-net",
            "www.example.com")
    assert not server.seen


def test_a_download_keeps_to_the_limit(user, source, server):
    user.write(source / "big", os.urandom(3 << 19))
    host(user, "git add -A; git commit -qm big", cwd=source)
    entries, flags = [{"path": ".", "git": server.url + "smart/"}], ["-f", "--allow-net", ADDRESS]
    assert 'raise "input_mb"' in refused(user, entries, *flags, limits={"input_mb": 1})
    build(user, entries, *flags, limits={"input_mb": 2})


@pytest.mark.parametrize("path", ["", "smart/"])
def test_a_secret_logs_in_and_stays_out_of_the_clone(user, server, path):
    user.env["TOKEN"] = "made-up-token-0123456789"
    build(user, [{"path": ".", "git": server.url + path}], "--allow-net", ADDRESS, "--secret",
          "TOKEN@www.example.com")
    login = base64.b64encode(b"x-access-token:made-up-token-0123456789").decode()
    assert {given for _, given in server.seen} == {f"Basic {login}"}
    assert "Basic" not in (made(user) / ".git/config").read_text()
