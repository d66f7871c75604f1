"""A client for `box mcp` that speaks the protocol line by line."""

import itertools
import json
import os
import select
import subprocess
from typing import Any

from .user import User


class Server:
    def __init__(self, user: User, *flags: Any, **options: Any) -> None:
        self.process = user.spawn("box", "mcp", *(flags or ["."]), stdin=subprocess.PIPE,
                                  stderr=None, text=False, **options)
        self.ids = itertools.count(1)
        self.unread = b""
        self.early: dict[Any, Any] = {}
        self.greeting = self.ask("initialize", protocolVersion="2025-06-18", capabilities={},
                                 clientInfo={"name": "test", "version": "1"})["result"]
        self.notify("notifications/initialized")

    def write(self, line: "str | bytes") -> None:
        assert self.process.stdin
        self.process.stdin.write((line.encode() if isinstance(line, str) else line) + b"\n")
        self.process.stdin.flush()

    def read(self) -> Any:
        assert self.process.stdout
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "the server is silent"
            block = os.read(self.process.stdout.fileno(), 1 << 20)
            assert block, "the server has ended"
            self.unread += block
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line.decode())

    def notify(self, method: str, **params: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))

    def send(self, method: str, **params: Any) -> int:
        number = next(self.ids)
        self.write(json.dumps({"method": method, "params": params, "jsonrpc": "2.0", "id": number}))
        return number

    def answer(self, number: Any) -> Any:
        while number not in self.early:
            message = self.read()
            self.early[message["id"]] = message
        return self.early.pop(number)

    def ask(self, method: str, **params: Any) -> Any:
        return self.answer(self.send(method, **params))

    def begin(self, tool: str, /, **arguments: Any) -> int:
        return self.send("tools/call", name=tool, arguments=arguments)

    def cancel(self, number: int) -> None:
        self.notify("notifications/cancelled", requestId=number)

    def result(self, number: int, fails: "bool | None" = False) -> Any:
        """The first content, with the structured result's keys added."""
        result = self.answer(number)["result"]
        assert fails in (None, result["isError"]), result
        return {**result["content"][0], **result.get("structuredContent", {})}

    def call(self, tool: str, /, fails: "bool | None" = False, **arguments: Any) -> Any:
        return self.result(self.begin(tool, **arguments), fails)

    def sh(self, cmd: str, **arguments: Any) -> Any:
        return self.call("exec_command", cmd=cmd, **{"yield_time_ms": 50000, **arguments})

    def close(self) -> int:
        self.process.communicate(timeout=60)
        return int(self.process.returncode)
