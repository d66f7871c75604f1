"""What the network tests share: servers on the test run's loopback, and curl's ways out."""

import contextlib
import http.server
import os
import select
import shutil
import socket
import socketserver
import ssl
import threading

from .host import GID, as_root
from .network import ADDRESS

API, WWW, OTHER = "api.example.com", "www.example.com", "other.example.net"
ALLOW = ["--allow-net", f"{API},{ADDRESS}"]
ROUTES = {"http": "", "connect": "--proxytunnel", "socks": '--proxy "$SOCKS_PROXY"',
          "socks-by-address": '--socks5 "${SOCKS_PROXY#*//}"', "direct": "--noproxy '*'"}


class Hello(http.server.SimpleHTTPRequestHandler):
    """Greets at /, and serves the internet's folder below it."""

    protocol_version = "HTTP/1.1"

    def __init__(self, request, peer, server):
        super().__init__(request, peer, server, directory=server.folder)

    def do_GET(self):
        self.server.seen.append(self.headers)
        if self.path != "/":
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Length", "6")
        self.send_header("Connection", "keep-alive")
        self.end_headers()
        self.wfile.write(b"hello\n")

    def log_message(self, *words):
        pass


class Counter(socketserver.StreamRequestHandler):
    """Speaks first, and answers only when the client has closed its half."""

    def handle(self):
        self.wfile.write(b"ready\n")
        self.wfile.write(b"%d\n" % len(self.rfile.read()))


class Upstream(socketserver.StreamRequestHandler):
    """A user's own proxy, for which every name leads to the test's address."""

    rbufsize = 0

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.seen.append(head)
        if "forbidden" in head:
            return self.wfile.write(b"HTTP/1.1 407 No\r\n\r\n")
        if not head.startswith("CONNECT"):
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nfrom upstream\n")
        with socket.create_connection((ADDRESS, int(head.split()[1].split(":")[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                source = select.select([far, self.request], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (self.request if source is far else far).sendall(data)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def handle_error(self, *details):
        pass  # a client that a test has cut off


@contextlib.contextmanager
def serving(internet):
    """Gives a function that starts a server, which has its `port` and what it has `seen`."""

    def start(handler=Hello, port=0, address=ADDRESS, tls=False):
        with as_root():
            server = stack.enter_context(Server((address, port), handler))
        server.port, server.seen = server.server_address[1], []
        server.folder = str(internet.folder)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(internet.cert, internet.key)
            server.socket = context.wrap_socket(server.socket, server_side=True,
                                                do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with contextlib.ExitStack() as stack:
        yield start


def curl(user, url, *flags, route="http", **options):
    """What curl prints in a new box, errors included."""
    return user.sh(f"curl -sS {ROUTES[route]} '{url}' 2>&1", *flags, status=None, **options).stdout


def use_setuid_helper(user):
    prefix = user.top / "prefix"
    with as_root():
        shutil.copytree(user.prefix, prefix)
        os.chown(prefix / "libexec/box/box-helper", 0, GID)
        (prefix / "libexec/box/box-helper").chmod(0o4750)
    user.env["PATH"] = f"{prefix}/bin:{user.env['PATH']}"
    assert "setuid" in user.box("run", "--allow-nested", "true", status=125).stderr
