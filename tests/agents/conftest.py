"""The real agents, installed where a user would have them, and a mock model on loopback."""

import json
import socket

import pytest

from harness import as_root, bind, scratch, unbind, wait_for
from harness.host import BUILD


@pytest.fixture(scope="session")
def agents():
    """The folder of scripts/install-agents, where an ordinary user can reach it."""
    place = scratch() / "agents"
    with as_root():
        place.mkdir()
    bind(BUILD / "agents", place, read_only=True)
    yield place
    unbind(place)


class Model:
    """Answers each prompt with a call of `command`, and then with what that printed."""

    def __init__(self, user):
        self.user, self.process = user, None
        self.log = user.top / "requests.jsonl"
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.calls("echo hello from $PWD")

    def calls(self, command):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = self.user.spawn("python3", scratch() / "tests/agents/mock_model.py",
                                       str(self.port), command, env={"MOCK_LOG": self.log})

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(listens, "the mock model")

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


@pytest.fixture
def model(user):
    return Model(user)


@pytest.fixture
def pi(user, agents, model):
    """Puts pi on the user's PATH, set up on the host to use the mock model."""
    user.env["PATH"] = f"{agents}/npm/bin:{agents}/node/bin:{user.env['PATH']}"
    user.env["PI_OFFLINE"] = "1"
    provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions",
                "apiKey": "made-up-key", "models": [{"id": "m"}]}
    user.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
    user.write(".pi/agent/settings.json", '{"defaultProvider": "mock", "defaultModel": "m"}')
    return model
