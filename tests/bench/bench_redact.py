"""Output through `box run --redact`, beside PCRE2 (grep -P) merely finding a part of the same."""

import json
import random
from pathlib import Path
from typing import Any, Iterator

from harness import User

from .measure import Row, medians

MB = 1000 * 1000
LOG_MB, HARD_MB = 50, 2
KNOWN = [f"made-up-{number:02}-value" for number in range(10)] + ["a" * 1000 + "b"]
SECRETS = ["--redact", *(f"--env=TOKEN_{i}={value}" for i, value in enumerate(KNOWN))]
ALL = [*SECRETS, "--redact-pii"]
ARMOUR = "-----BEGIN PRIVATE " + "KEY-----"
HARD = ["a", "sk-", "sk-a ", "eyJ", " eyJ" + "a" * 2000, "token=", "token:", "token=\"", ":", "=",
        "://a:", "://" + ":" * 2000, "a@", "a" * 60 + "@", "a@" + "a." * 120, "1 ", "11 ", "+1 ",
        "(1", "tel 1", "GB82 ", "-", ARMOUR, ARMOUR + "a " * 90, "\033[m=", "token\033[m=\033[m"]


def ordinary_log() -> bytes:
    pick = random.Random(1)
    lines = []
    for i in range(10000):
        lines += [
            f"2024-05-17T12:{i % 60:02}:{pick.randrange(60):02}.{pick.randrange(1000):03}Z INFO "
            f"server: GET https://example.com/api/items/{i}?page=2 status=200 took={i % 97}ms",
            f"gcc -O2 -Wall -c src/module{i}/handler.c -o build/handler{i}.o",
            f"tests/test_session.py::test_saves_settings[{i}] \033[32mPASSED\033[0m [ {i % 100}%]",
            json.dumps({"level": "debug", "id": f"{pick.getrandbits(64):x}", "ip": "192.0.2.17",
                        "message": "the request has been handed to a worker"})]
        if i % 100 == 0:
            lines.append(f"login of ann@example.com with token={pick.getrandbits(64):x}")
    return "\n".join(lines).encode()


def fill(user: User, name: str, piece: bytes, size: int) -> Path:
    return user.write(f"project/{name}", (piece * (size // len(piece) + 1))[:size])


def peer_pattern() -> str:
    data = json.loads((Path(__file__).parents[2] / "manager/profiles/redact.json").read_text())
    starts = "|".join(rf"\Q{start}\E" for group in data["prefixes"] for start in group["starts"])
    return "|".join([rf"\b(?:{starts})[\w-]{{8,}}", ARMOUR, r"://[^/:\s]*:[^/\s]+@", *KNOWN,
                     rf"(?i:{'|'.join(data['names'])})[\"']? *[=:] *\S+"])


def rows(user: User) -> Iterator[Row]:
    def through(flags: list[str], path: Path) -> list[Any]:
        return ["sh", "-c", '"$@" | cat', "sh", user.prefix / "bin/box", "run", *flags, "cat",
                path.name]

    log = fill(user, "log", ordinary_log(), LOG_MB * MB)
    peer = ["sh", "-c", 'LC_ALL=C grep -aoP "$@" | cat', "sh", peer_pattern(), log]
    off, secrets, both, pcre = (LOG_MB * 1000 / ms for ms in medians(
        user, [through([], log), through(SECRETS, log), through(ALL, log), peer], 20))
    yield Row("redact, ordinary log", f"{off:.0f} MB/s with it off", secrets, 100, True, "MB/s")
    yield Row("redact and redact_pii, ordinary log", "", both, 100, True, "MB/s")
    yield Row("redact / grep -P, in speed", f"{secrets:.0f} MB/s / {pcre:.0f} MB/s", secrets / pcre,
              1, True)

    def took(piece: str, size: int) -> float:
        path = fill(user, "hard", piece.encode(), size)
        runs = (user.box("run", "--json", *ALL, "cat", path.name)
                for _ in range(3))
        return float(min(json.loads(run.stdout)["duration_ms"] for run in runs))

    slowest, piece = max((took(piece, HARD_MB * MB), piece) for piece in HARD)
    yield Row(f"both, slowest of {len(HARD)} hard inputs", f"{piece[:20]!r} repeated",
              HARD_MB * 1000 / slowest, 5, True, "MB/s")
    longer = took(piece, 8 * HARD_MB * MB)
    yield Row("the same, time per byte at 8 times the size", f"{longer:.0f} ms / {slowest:.0f} ms",
              longer / slowest / 8, 1.25)
