"""The servers and clients of the network benchmark. It runs as a script, also inside a sandbox."""

import base64
import os
import resource
import selectors
import socket
import statistics
import sys
import time
from urllib.parse import unquote, urlsplit

BLOCK = 4 << 20


def serve_bulk(address: str, port: int, size: int) -> None:
    source = os.memfd_create("bulk")
    os.write(source, bytes(BLOCK))
    listener = socket.create_server((address, port))
    while True:
        with listener.accept()[0] as client:
            if client.recv(65536):
                client.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n".encode())
                left = size
                while left:
                    left -= os.sendfile(client.fileno(), source, 0, min(left, BLOCK))


def serve_echo(address: str, port: int) -> None:
    listener = socket.create_server((address, port), backlog=4096)
    watched = selectors.DefaultSelector()
    watched.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in watched.select():
            if key.fileobj is listener:
                client = listener.accept()[0]
                watched.register(client, selectors.EVENT_READ, client)
            elif data := key.data.recv(65536):
                key.data.sendall(data)
            else:
                watched.unregister(key.data)
                key.data.close()


def connect(host: str, port: int) -> socket.socket:
    """Through the proxy that the environment names, if there is one."""
    proxy = urlsplit(os.environ.get("HTTPS_PROXY", ""))
    if not proxy.port:
        return socket.create_connection((host, port))
    login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password}").encode()).decode()
    made = socket.create_connection(("127.0.0.1", proxy.port))
    made.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n"
                 f"Proxy-Authorization: Basic {login}\r\n\r\n".encode())
    answer = made.recv(4096)
    assert b" 200 " in answer, answer
    return made


def ping(connection: socket.socket, data: bytes = b"x") -> None:
    connection.sendall(data)
    assert connection.recv(len(data), socket.MSG_WAITALL) == data


def time_tunnels(host: str, port: int, count: int) -> None:
    """Prints the median ms from nothing to a first echoed byte."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        with connect(host, port) as connection:
            ping(connection)
            times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1000)


def hold(host: str, port: int, count: int) -> None:
    """Opens all, uses each, and keeps them until the input ends."""
    connections = [connect(host, port) for _ in range(count)]
    for connection in connections:
        ping(connection, bytes(32768))
    print(len(connections), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    globals()[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:]))
