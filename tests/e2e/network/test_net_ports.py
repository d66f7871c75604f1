"""--publish, --host-port and box port."""

import json
import re

import pytest

from harness import boxes, wait_for
from harness.network import ADDRESS, free_port, is_listening
from harness.servers import ALLOW, Counter, curl, use_setuid_helper

SERVER = "echo inside >page; exec python3 -m http.server -b %s 8000"
NETWORKS = pytest.mark.parametrize("network", [["--no-net"], ALLOW], ids=["none", "filtered"])


def page(user, text):
    """Fetches from the URL in box's message, once the server is up."""
    url = re.search(r"http://127\.0\.0\.1:\d+", text)[0]
    return wait_for(lambda: user.host("curl", "-s", f"{url}/page", status=None).stdout, url)


def ports(user):
    return sorted((port["kind"], port["host_port"], port["box_port"])
                  for port in json.loads(user.box("port", "ls", "--json").stdout))


@NETWORKS
@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_run_publishes_on_the_loopback_alone(user, network, address):
    port = free_port()
    run = user.spawn("box", "run", *network, "--publish", f"{port}:8000", "sh", "-c",
                     SERVER % address)
    assert page(user, run.stderr.readline()) == "inside\n"
    assert is_listening(port, "127.0.0.1") and not is_listening(port, ADDRESS)
    run.terminate()
    run.wait()
    assert not is_listening(port, "127.0.0.1")


def test_a_start_publishes_and_prints_the_url(user):
    done = boxes.start(user, SERVER % "127.0.0.1", "--no-net", "--publish", "8000")
    assert "http://127.0.0.1:8000" in done.stderr and page(user, done.stderr) == "inside\n"


@NETWORKS
def test_a_running_box_publishes_and_withdraws(user, network):
    boxes.start(user, SERVER % "127.0.0.1", *network)
    assert ports(user) == []
    assert page(user, user.box("port", "add", "0:8000").stdout) == "inside\n"
    (kind, outer, inner), = ports(user)
    assert (kind, inner) == ("publish", 8000)
    assert f"http://127.0.0.1:{outer}" in user.box("port", "ls").stdout
    user.box("port", "rm", "8000")
    assert ports(user) == [] and not is_listening(outer, "127.0.0.1")
    assert "box port ls" in user.box("port", "rm", "8000", status=1).stderr


def test_rm_takes_the_hosts_port_before_the_boxs(user):
    boxes.start(user, "sleep 600", "--no-net", "--publish", "8001:8002,8002:8003")
    user.box("port", "rm", "8002")
    assert ports(user) == [("publish", 8001, 8002)]


def test_a_box_on_the_hosts_network_publishes_under_another_number(user):
    boxes.start(user, SERVER % "127.0.0.1", "--net")
    for given in "8000", "0:8000":
        assert page(user, user.box("port", "add", given).stdout) == "inside\n"


@NETWORKS
def test_a_host_port_is_the_only_local_service_in_reach(user, serve, network):
    given, other = (serve(address="127.0.0.1") for _ in range(2))
    flags = *network, "--host-port", str(given.port)
    for name in "localhost", "127.0.0.1", "[::1]":
        assert curl(user, f"http://{name}:{given.port}", *flags) == "hello\n"
    assert "hello" not in curl(user, f"localhost:{other.port}", *flags)


@NETWORKS
def test_a_running_box_gains_and_loses_a_host_port(user, serve, network):
    port = serve(address="127.0.0.1").port
    fetch = "exec", "curl", "-s", f"localhost:{port}"
    boxes.start(user, "sleep 600", *network)
    user.box(*fetch, status=7)
    user.box("port", "add", "--host", str(port))
    assert ports(user) == [("host-port", port, port)] and user.box(*fetch).stdout == "hello\n"
    user.box("port", "rm", str(port))
    user.box(*fetch, status=7)


def test_removing_a_host_port_ends_its_connections(user, serve):
    port = serve(Counter, address="127.0.0.1").port
    boxes.start(user, "sleep 600", "--no-net", "--host-port", str(port))
    job = user.spawn("box", "exec", "bash", "-c", f"cat </dev/tcp/127.0.0.1/{port}")
    assert job.stdout.readline() == "ready\n"
    user.box("port", "rm", str(port))
    job.wait(30)


def test_a_host_port_passes_a_half_close(user, serve):
    port = serve(Counter, address="127.0.0.1").port
    done = user.box("run", "--host-port", str(port), "python3", "-c",
                    f"import socket; s = socket.create_connection(('localhost', {port}));"
                    "s.send(b'abc'); s.shutdown(socket.SHUT_WR); print(s.makefile().read())")
    assert done.stdout.split() == ["ready", "3"]


@pytest.mark.parametrize("port", [80, 8000])
def test_a_host_port_and_a_listed_address_with_that_port_stay_apart(user, serve, port):
    local, listed = serve(address="127.0.0.1", port=port), serve(port=port)
    user.sh(f"curl -sf --noproxy '*' localhost:{port} {ADDRESS}:{port}",
            "--allow-net", f"{ADDRESS}:{port}", "--host-port", str(port))
    assert [[each["Host"].split(":")[0] for each in server.seen] for server in (local, listed)] == \
        [["localhost"], [ADDRESS]]


def test_a_host_port_may_be_a_low_one(user, serve):
    serve(address="127.0.0.1", port=631)
    assert curl(user, "localhost:631", "--host-port", "631") == "hello\n"
    use_setuid_helper(user)
    assert "--allow-net ''" in user.box("run", "--host-port", "631", "true", status=125).stderr
    assert curl(user, "localhost:631", "--host-port", "631", "--allow-net", "") == "hello\n"


@pytest.mark.parametrize("flags, saying", [
    (["--publish", "8000", "--host-port", "8000"], "cannot also lead to the host"),
    (["--allow-net", "127.0.0.1:8000", "--publish", "8000"], "leads out of it"),
    ([*ALLOW, "--publish", "8000:80"], "leads out of it"),
    (["--publish", "0"], "8080:3000"), (["--publish", "1:2:3"], "8080:3000"),
    (["--publish", "65536"], "8080:3000"), (["--host-port", "1:2"], "like 5432"),
    (["--publish", "8000:1,8000:2"], "any free one with 0:2")])
def test_a_port_that_cannot_work_stops_the_start(user, flags, saying):
    done = user.box("run", *flags, "echo", "ran", status=125)
    assert saying in done.stderr and not done.stdout


def test_a_taken_port_leaves_no_box_running(user, serve):
    port = serve(address="127.0.0.1").port
    done = boxes.start(user, "sleep 600", "--no-net", "--publish", str(port), status=None)
    assert done.returncode and "in use" in done.stderr
    boxes.wait_until_gone(user)


@pytest.mark.parametrize("key", ["publish", "host_ports"])
def test_ports_in_box_json_wait_for_trust(user, key):
    user.write("project/box.json", json.dumps({key: [8000]}))
    for expected in 0, 1:
        boxes.start(user, "sleep 600", "--no-net")
        assert len(ports(user)) == expected
        user.box("stop")
        user.box("trust", "-f")


def test_ports_outlast_a_signal_to_every_process_in_the_box(user, serve):
    port = serve(address="127.0.0.1").port
    boxes.start(user, "trap '' TERM; touch ready; sleep 600", "--no-net", "--host-port", str(port))
    wait_for((user.project / "ready").exists)
    user.box("exec", "sh", "-c", "kill -TERM -1", status=None)
    user.box("port", "rm", str(port))
    user.box("port", "add", "--host", str(port))
    assert user.box("exec", "curl", "-s", f"localhost:{port}").stdout == "hello\n"
