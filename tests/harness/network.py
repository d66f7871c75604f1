"""A small internet on the test run's own loopback: names, an authority, and servers."""

import socket
import subprocess
from pathlib import Path
from typing import Any, Callable

from .host import SYSTEM_PATH, bind, unbind
from .user import User, wait_for

NAMES = ("api.example.com", "www.example.com", "other.example.net")
ADDRESS = "127.0.0.2"  # of all the names; as it is a loopback one, a box must list it too


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int, address: str = ADDRESS) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Internet:
    """The host resolves NAMES while this is open, and the user's SSL_CERT_FILE trusts them."""

    def __init__(self, user: User) -> None:
        self.user, self.folder = user, user.top / "internet"
        self.hosts = user.write(self.folder / "hosts",
                                f"127.0.0.1 localhost\n{ADDRESS} {' '.join(NAMES)}\n")
        self.authority, self.authority_key = self.certificate("authority")
        self.cert, self.key = self.certificate("server", *NAMES)
        user.env["SSL_CERT_FILE"] = str(self.authority)
        bind(self.hosts, "/etc/hosts")

    def certificate(self, stem: str, *names: str, signed: bool = True) -> tuple[Path, Path]:
        """A certificate and its key: without names, an authority."""
        cert, key = self.folder / f"{stem}.pem", self.folder / f"{stem}.key"
        more: list[Any] = ["-addext", "keyUsage=critical,keyCertSign"]
        if names:
            more = ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names),
                    "-addext", "basicConstraints=CA:FALSE"]
            more += ["-CA", self.authority, "-CAkey", self.authority_key] if signed else []
        # A node from conda brings its own openssl, which works only where it was installed.
        self.user.host("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                       "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={stem}",
                       "-keyout", key, "-out", cert, *more, env={"PATH": SYSTEM_PATH})
        return cert, key

    def serve(self, argv: Callable[[int], list[Any]], **options: Any) -> int:
        """Starts the command that `argv` gives for a free port, and waits until it listens."""
        port = free_port()
        self.user.spawn(*map(str, argv(port)), **{
            "cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL,
            **options})
        wait_for(lambda: is_listening(port), "the server")
        return port

    def close(self) -> None:
        unbind("/etc/hosts")
