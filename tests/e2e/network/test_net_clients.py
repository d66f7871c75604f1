"""Real clients get through the filter with no set-up, and so does all that they say."""

import os
import socket
import socketserver
import threading

import pytest

from harness import as_root
from harness.network import ADDRESS
from harness.servers import ALLOW, API, OTHER, ROUTES, WWW, Counter, Upstream, curl

JAVA = """
import java.net.URI;
import java.net.http.*;
public class Get {
    public static void main(String[] words) throws Exception {
        System.out.print(HttpClient.newHttpClient().send(
            HttpRequest.newBuilder(URI.create(words[0])).build(),
            HttpResponse.BodyHandlers.ofString()).body());
    }
}"""
SSH_SERVER = """
import paramiko, socket, subprocess, sys, threading
class Server(paramiko.ServerInterface):
    def check_auth_none(self, name): return paramiko.AUTH_SUCCESSFUL
    def check_channel_request(self, kind, number): return paramiko.OPEN_SUCCEEDED
    def check_channel_exec_request(self, channel, command):
        self.command = command
        asked.set()
        return True
def feed():
    while data := channel.recv(65536): git.stdin.write(data)
    git.stdin.close()
asked, server = threading.Event(), Server()
link = paramiko.Transport(socket.socket(fileno=int(sys.argv[1])).accept()[0])
link.add_server_key(paramiko.ECDSAKey.generate())
link.start_server(server=server)
channel = link.accept()
asked.wait()
git = subprocess.Popen(server.command, shell=True, stdin=-1, stdout=-1, bufsize=0)
threading.Thread(target=feed, daemon=True).start()
while data := git.stdout.read(65536): channel.sendall(data)
channel.send_exit_status(git.wait())
channel.close()
link.join()
"""
# Sets `link` to a connection to the host and port in argv, made in the way that follows them.
CONNECT = r"""
import os, socket, sys
host, port, way = sys.argv[1], int(sys.argv[2]), sys.argv[3]
proxy = os.environ["HTTP_PROXY"].split("//")[1].split(":")
link = socket.create_connection((host, port) if way == "direct" else proxy)
if way == "connect":
    link.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
    head = b""
    while not head.endswith(b"\r\n\r\n"): head += link.recv(1)
elif way == "socks":
    link.sendall(b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2, "big"))
    assert link.recv(12, socket.MSG_WAITALL)[:4] == b"\5\0\5\0"
"""
WAYS = ["connect", "socks", "direct"]


def over_link(user, script, port, way):
    return user.box("run", "--allow-net", f"{API}:{port},{ADDRESS}", "python3", "-c",
                    CONNECT + script, API, str(port), way).stdout


@pytest.fixture
def repository(user, internet):
    user.host("sh", "-ec", "git init -q source; cd source; echo text >file; git add file;"
              "git -c user.name=a -c user.email=a@example.com commit -qm first;"
              "git update-server-info", cwd=internet.folder)


@pytest.mark.parametrize("route", ROUTES)
def test_curl_reaches_only_the_listed_name(user, serve, route):
    for scheme, server in ("http", serve(port=80)), ("https", serve(port=443, tls=True)):
        assert "hello" not in curl(user, f"{scheme}://{WWW}/", *ALLOW, route=route)
        assert not server.seen
        assert curl(user, f"{scheme}://{API}/", *ALLOW, route=route) == "hello\n"


@pytest.mark.parametrize("program", [
    ["python3", "-c", "import sys, urllib.request as u;"
     "print(u.urlopen(sys.argv[1]).read().decode(), end='')"],
    ["node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))"],
    ["java", "-Djavax.net.ssl.trustStore=roots", "-Djavax.net.ssl.trustStorePassword=public",
     "Get.java"]], ids=lambda program: program[0])
def test_a_language_reaches_only_the_listed_name(user, internet, serve, program):
    server = serve(port=443, tls=True)
    user.env["NODE_EXTRA_CA_CERTS"] = str(internet.authority)
    if program[0] == "java":
        user.write("project/Get.java", JAVA)
        user.host("keytool", "-importcert", "-noprompt", "-file", internet.authority,
                  "-keystore", "roots", "-storepass", "public")
    assert user.box("run", *ALLOW, *program, f"https://{API}/").stdout == "hello\n"
    assert f"box run --allow-net {WWW}" in user.box(
        "run", *ALLOW, *program, f"https://{WWW}/", status=1).stderr
    assert len(server.seen) == 1


def test_git_clones_over_https(user, internet, serve, repository):
    serve(port=443, tls=True)
    clone = 'GIT_SSL_CAINFO="$SSL_CERT_FILE" git clone -q https://%s/source/.git && cat source/file'
    assert "403" in user.sh(clone % WWW, *ALLOW, status=128).stderr
    assert user.sh(clone % API, *ALLOW).stdout == "text\n"


def test_git_clones_over_ssh_and_shows_a_refusal(user, internet, repository):
    with as_root():
        listener = socket.create_server((ADDRESS, 22))
    with listener:
        user.spawn("python3", "-c", SSH_SERVER, str(listener.fileno()), cwd=internet.folder,
                   pass_fds=[listener.fileno()])
    clone = ("GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=accept-new' "
             "git clone -q git@%s:source 2>&1 && cat source/file")
    assert f"--allow-net {WWW}:22" in user.sh(clone % WWW, *ALLOW, status=128).stdout
    assert user.sh(clone % API, *ALLOW).stdout.endswith("text\n")


@pytest.mark.parametrize("way", WAYS)
def test_a_plain_client_hears_the_server_first_and_after_its_half_close(user, serve, way):
    assert over_link(user, "assert link.recv(6, socket.MSG_WAITALL) == b'ready\\n'\n"
                     "link.sendall(bytes(20_000_000)); link.shutdown(socket.SHUT_WR)\n"
                     "print(link.makefile().read(), end='')",
                     serve(Counter).port, way) == "20000000\n"


@pytest.mark.parametrize("way", WAYS)
def test_a_client_may_go_on_after_the_servers_half_close(user, serve, way):
    arrived = threading.Event()

    class Listener(socketserver.StreamRequestHandler):
        def handle(self):
            self.request.shutdown(socket.SHUT_WR)
            if self.rfile.read(4) == b"late":
                arrived.set()

    port = serve(Listener).port
    box = user.spawn("box", "run", "--allow-net", f"{API}:{port},{ADDRESS}", "python3", "-c",
                     CONNECT + "assert not link.recv(1); link.sendall(b'late');"
                     "import signal; signal.pause()", API, str(port), way)
    assert arrived.wait(30) and box.poll() is None


@pytest.mark.parametrize("route", ROUTES)
def test_a_response_streams(user, serve, route):
    heard = threading.Event()

    class Slow(socketserver.StreamRequestHandler):
        def handle(self):
            list(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n")
            self.wfile.write(b"2\r\nb\n\r\n0\r\n\r\n" if heard.wait(30) else b"")

    serve(Slow, port=80)
    box = user.spawn("box", "run", *ALLOW, "sh", "-c", f"curl -sN {ROUTES[route]} {API}")
    assert box.stdout.readline() == "a\n"
    heard.set()
    assert box.stdout.read() == "b\n" and box.wait() == 0


@pytest.mark.parametrize("route", ["http", "direct"])
def test_a_large_download_is_intact(user, internet, serve, route):
    data = user.write(internet.folder / "big", os.urandom(30_000_000)).read_bytes()
    serve(port=80)
    user.sh(f"curl -sSO {ROUTES[route]} {API}/big", *ALLOW)
    assert (user.project / "big").read_bytes() == data


@pytest.mark.parametrize("way", [*WAYS, "http"])
def test_a_websocket_passes(user, internet, way):
    port = internet.serve(lambda port: ["python3", "-c", f"""
import asyncio, websockets
async def shout(peer):
    async for text in peer: await peer.send(text.upper())
async def main():
    async with websockets.serve(shout, "{ADDRESS}", {port}): await asyncio.Future()
asyncio.run(main())"""])
    assert over_link(user, """
import asyncio, websockets, websockets.uri
if way == "http":
    websockets.uri.WebSocketURI.resource_name = f"http://{host}:{port}/"
async def main():
    async with websockets.connect(f"ws://{host}:{port}/", sock=link) as peer:
        for text in "one", "two":
            await peer.send(text)
            print(await peer.recv())
asyncio.run(main())""", port, way) == "ONE\nTWO\n"


@pytest.mark.parametrize("route", WAYS)
def test_http_2_passes_in_a_tunnel(user, internet, route):
    port = internet.serve(lambda port: ["node", "-e", f"""
        const read = require("fs").readFileSync;
        require("http2").createSecureServer({{key: read("server.key"), cert: read("server.pem")}},
            (request, response) => response.end(request.httpVersion))
            .listen({port}, "{ADDRESS}")"""])
    assert curl(user, f"https://{API}:{port}/", "--allow-net", f"{API}:{port},{ADDRESS}",
                route=route) == "2.0"


@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_a_request_never_goes_to_the_server_of_the_one_before(user, serve, flag):
    """Both servers keep the connection, and decline the upgrade that --http2 asks for."""
    first, second = serve(), serve()
    done = user.sh(f"curl -sS {flag} {API}:{first.port} {WWW}:{second.port}",
                   "--allow-net", f"*.example.com,{ADDRESS}")
    assert done.stdout == "hello\n" * 2
    assert [[each["Host"] for each in server.seen] for server in (first, second)] == \
        [[f"{API}:{first.port}"], [f"{WWW}:{second.port}"]]


def test_an_upload_may_wait_for_100_continue(user, serve):
    class Patient(socketserver.StreamRequestHandler):
        def handle(self):
            list(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n" + self.rfile.read(4))

    done = user.sh("curl -si --expect100-timeout 600 -H 'Expect: 100-continue' -d body "
                   f"{API}:{serve(Patient).port}", *ALLOW)
    assert done.stdout == ("HTTP/1.1 100 Continue\n\n"
                           "HTTP/1.1 200 OK\nContent-Length: 4\nConnection: close\n\nbody")


@pytest.fixture
def upstream(user, serve):
    server = serve(Upstream, address="127.0.0.1")
    for name in "HTTPS_PROXY", "http_proxy":
        user.env[name] = f"http://me:p%40ss@127.0.0.1:{server.port}/"
    return server


@pytest.mark.parametrize("route", WAYS)
def test_the_users_proxy_carries_only_what_is_allowed(user, serve, upstream, route):
    server = serve(port=443, tls=True)
    assert "hello" not in curl(user, f"https://{WWW}/", *ALLOW, route=route)
    assert curl(user, f"https://{API}/", *ALLOW, route=route) == "hello\n"
    head, = upstream.seen
    assert head.startswith(f"CONNECT {API}:443 ") and "Basic bWU6cEBzcw==" in head
    assert "Proxy-Authorization" not in server.seen[0]


def test_the_users_proxy_gets_plain_requests_for_names_that_only_it_knows(user, upstream):
    assert curl(user, "http://far.example.org/a?b", "--allow-net", "*") == "from upstream\n"
    assert upstream.seen[0].startswith("GET http://far.example.org/a?b HTTP/1.1\r\n")
    assert "Basic bWU6cEBzcw==" in upstream.seen[0]


def test_the_users_proxy_is_no_way_to_a_loopback_address(user, upstream):
    assert "a loopback address" in curl(user, f"http://{API}/", "--allow-net", API)
    assert not upstream.seen


def test_the_box_does_not_see_the_users_proxy(user, upstream):
    assert "p%40ss" in user.box("run", "--net", "env").stdout
    assert "p%40ss" not in user.box("run", *ALLOW, "env").stdout


@pytest.mark.parametrize("value, used", [
    (API, False), ("x, example.com", False), (".EXAMPLE.com", False), ("*", False),
    (f"{API}:443", False), (f"{API}:444", True), (f"ample.com,{OTHER},10.0.0.0/8", True)])
def test_no_proxy_bypasses_the_users_proxy(user, serve, upstream, value, used):
    serve(port=443, tls=True)
    assert curl(user, f"https://{API}/", *ALLOW, env={"NO_PROXY": value}) == "hello\n"
    assert bool(upstream.seen) == used


def test_a_refusal_by_the_users_proxy_is_told_as_such(user, upstream):
    done = user.sh("curl -sv https://forbidden.example.org", "--allow-net", "*", status=56)
    assert "502 box: the host's own proxy refused forbidden.example.org:443 with status 407" \
        in done.stderr


@pytest.mark.parametrize("name", ["https_proxy", "HTTP_PROXY"])
def test_a_proxy_that_cannot_be_used_is_an_error(user, name):
    done = user.box("run", *ALLOW, "true", env={name: "socks5://me:word@127.0.0.1:1"},
                    status=125)
    assert f"set {name} so" in done.stderr
    assert "word" not in done.stderr
