"""What allow_net and deny_net let through, how layers combine, and the proxy's own life."""

import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import as_root, bind, boxes, unbind, wait_for
from harness.helper import CALLERS, Helper
from harness.network import ADDRESS, NAMES
from harness.servers import ALLOW, API, OTHER, ROUTES, WWW, curl, use_setuid_helper

EACH = f'for name in {" ".join(NAMES)}; do curl -sf $name >/dev/null && echo $name; done; :'
ALL = list(NAMES)


def reached(user, *flags):
    return user.sh(EACH, *flags).stdout.split()


@pytest.mark.parametrize("allow, deny, expected", [
    (API, None, [API]), ("API.Example.COM.", None, [API]), ("*.example.com", None, [API, WWW]),
    ("example.com,*.ample.com,*.api.example.com", None, []), ("*", None, ALL),
    (f"{API}:80,{WWW}:81", None, [API]), ("*:80", None, ALL), (":81", None, []),
    ("*", "*.example.com", [OTHER]), (API, "*", []), ("*.example.com", "WWW.example.com.", [API]),
    ("*", f"{API}:80,{WWW}:81", [WWW, OTHER]), ("*", ":80", []), ("*", ADDRESS, [])])
def test_patterns(user, serve, allow, deny, expected):
    serve(port=80)
    assert reached(user, *(["--deny-net", deny] if deny else []),
                   "--allow-net", f"{allow},{ADDRESS}") == expected


@pytest.mark.parametrize("route", ROUTES)
def test_a_clients_spelling_does_not_matter(user, serve, route):
    serve(port=80)
    url = "http://API.example.Com./"
    assert curl(user, url, *ALLOW, route=route) == "hello\n"
    assert "hello" not in curl(user, url, *ALLOW, "--deny-net", API, route=route)


@pytest.mark.parametrize("route", ROUTES)
def test_an_address_is_reached_on_its_listed_port(user, serve, route):
    listed, other = serve(), serve()
    flags = "--allow-net", f"{ADDRESS}:{listed.port}"
    assert curl(user, f"{ADDRESS}:{listed.port}", *flags, route=route) == "hello\n"
    assert "hello" not in curl(user, f"{ADDRESS}:{other.port}", *flags, route=route)


@pytest.mark.parametrize("route", ROUTES)
def test_a_name_for_a_loopback_address_needs_that_address_listed(user, serve, route):
    server = serve(port=80)
    done = user.sh(f"curl -sf {ROUTES[route]} {API}", "--allow-net", f"*,{API},{ADDRESS}:81",
                   status=None)
    assert "a loopback address" in done.stderr and f"--allow-net {ADDRESS}:80" in done.stderr
    assert not server.seen
    assert curl(user, API, "--allow-net", f"{API},{ADDRESS}:80", route=route) == "hello\n"


@pytest.mark.parametrize("value, advice", [
    ("https://me:word@example.com/a", "write just example.com"), ("a..b", "like example.com"),
    ("a*.example.com", "*.example.com"), ("example.com:0", "example.com:8443"),
    ("127.1", "192.0.2.1"), ("10.0.0.0/8", "192.0.2.1"), ("bücher.example", "xn--"),
    ("true", "--net")])
@pytest.mark.parametrize("flag", ["--allow-net", "--deny-net"])
def test_a_malformed_host_is_an_error_that_shows_the_form(user, flag, value, advice):
    done = user.box("run", flag, value, "echo", "ran", status=125)
    assert advice in done.stderr and "word" not in done.stderr and not done.stdout


def test_a_refusal_names_the_host_and_the_command_that_lifts_it(user, serve):
    serve(port=80)
    boxes.start(user, "sleep 600", "--allow-net", ADDRESS)
    for route in "http", "connect", "direct":
        done = user.box("exec", "sh", "-c", f"curl -sv {ROUTES[route]} {API}", status=None)
        assert f"403 box: {API}:80 is not on the allow list" in done.stderr
        assert f"box allow {API}\n" in done.stderr
    done = user.box("exec", "bash", "-c", f"exec 3<>/dev/tcp/{API}/22; echo hi >&3; cat <&3")
    assert f"box allow {API}:22" in done.stdout
    user.box("allow", API)
    assert user.box("exec", "curl", "-s", API).stdout == "hello\n"


def test_no_query_leaves_for_a_name_that_is_not_allowed(user, internet):
    with as_root():
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.bind(("127.0.0.3", 53))
    bind(user.write("resolv.conf", "nameserver 127.0.0.3\n"), "/etc/resolv.conf")
    try:
        names = "unlisted.example.org denied.example.com port.example.net"
        tries = "".join(f"curl -s {words} $name;" for words in ROUTES.values())
        user.spawn("box", "run", "--allow-net", "*.example.com,port.example.net:81", "--deny-net",
                   "denied.example.com", "sh", "-c", f"for name in {names}; do getent hosts $name;"
                   f"{tries} done; curl -s listed.example.com", stdout=subprocess.DEVNULL)
        resolver.settimeout(60)
        assert b"\6listed\7example\3com\0" in resolver.recv(512)
    finally:
        resolver.close()
        unbind("/etc/resolv.conf")


def test_any_number_of_names_get_through_on_a_listed_port(user, serve):
    port = serve().port
    done = user.box("run", "--allow-net", f"*.example.com:{port},{ADDRESS}", "python3", "-c", f"""
import socket, urllib.request
for number in range(1100):
    address = socket.gethostbyname(f"n{{number}}.example.com")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))  # fails for a broadcast address
print(urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(
    "http://{API}:{port}").read().decode(), end="")""")
    assert done.stdout == "hello\n"


def test_the_boxs_own_servers_stay_in_reach(user):
    done = user.sh("python3 -m http.server 8000 >/dev/null 2>&1 &"
                   "until curl -s 127.0.0.1:8000 >/dev/null; do sleep 0.05; done;"
                   "for name in localhost box 0.0.0.0; do curl -sf $name:8000 >/dev/null || exit;"
                   "done; getent ahostsv4 app.localhost", "--allow-net", "")
    assert done.stdout.startswith("127.0.0.1 ")


def test_a_listed_port_stays_free_on_the_boxs_loopback(user):
    user.box("run", "--allow-net", f"{API}:8000", "python3", "-c", "import socket as s;"
             f"s.create_connection(('{API}', 8000)); s.create_server(('127.0.0.1', 8000))")


def test_a_client_that_speaks_neither_protocol_is_dropped_at_once(user):
    done = user.sh('curl -s --max-time 20 --socks4 "${SOCKS_PROXY#*//}" ' + API, *ALLOW,
                   status=None)
    assert done.returncode == 97  # curl's proxy error, not its time-out


LISTED, ANOTHER = [API, ADDRESS], ["--allow-net", f"{WWW},{ADDRESS}"]


@pytest.mark.parametrize("config, project, trusted, flags, expected", [
    (None, None, False, [], []), (True, None, False, [], ALL), ([], None, False, [], []),
    (LISTED, None, False, ANOTHER, [API, WWW]), (True, None, False, ANOTHER, [WWW]),
    (False, None, False, ANOTHER, [WWW]), (LISTED, None, False, ["--no-net"], []),
    (LISTED, None, False, ["--net"], ALL), (LISTED, None, False, ["--no-net", *ANOTHER], [WWW]),
    (True, None, False, ["--allow-net", ""], []), (LISTED, None, False, ["--allow-net", ""], [API]),
    (None, {"allow_net": LISTED}, False, [], []), (None, {"allow_net": LISTED}, True, [], [API]),
    (None, {"allow_net": True}, False, [], []), (None, {"allow_net": True}, True, [], ALL),
    (True, {"allow_net": LISTED}, False, [], [API]), (True, {"allow_net": []}, False, [], []),
    (True, {"allow_net": False}, False, [], []), (LISTED, {"allow_net": False}, False, [], []),
    (LISTED, {"allow_net": [WWW]}, False, [], [API]),
    (LISTED, {"allow_net": [WWW]}, True, [], [API, WWW]),
    (True, {"allow_net": LISTED}, False, ANOTHER, [WWW]),
    (LISTED, {"deny_net": [API]}, False, ANOTHER, [WWW])])
def test_layers(user, serve, config, project, trusted, flags, expected):
    serve(port=80)
    if config is not None:
        user.write(".config/box/config.json", json.dumps({"allow_net": config}))
    if project:
        user.write("project/box.json", json.dumps(project))
    if trusted:
        user.box("trust", "-f")
    assert reached(user, *flags) == expected


def test_a_list_in_box_json_is_called_left_out_only_where_it_is(user):
    user.write("project/box.json", json.dumps({"allow_net": LISTED}))
    assert "left out (allow_net)" in user.sh(":").stderr
    assert "left out" not in boxes.start(user).stderr


def test_a_denial_turns_the_whole_network_into_a_filtered_one(user, serve):
    serve(port=80)
    flags = "--net", "--deny-net", WWW
    assert "denied by the rule" in curl(user, WWW, *flags, route="direct")
    assert "a loopback address" in curl(user, API, *flags, route="direct")


def test_a_denial_alone_gives_no_network(user):
    assert "PROXY" not in user.box("run", "--deny-net", WWW, "env").stdout


@pytest.fixture
def proxy(user, serve):
    """The process id of a running box's proxy."""
    serve(port=80)
    boxes.start(user, "sleep 600", *ALLOW)
    assert user.box("exec", "sh", "-c", EACH).stdout.split() == [API]
    pid, = boxes.named(user, "box-proxy")
    return pid


def test_the_proxy_confines_itself_and_ends_with_the_box(user, proxy):
    status = Path(f"/proc/{proxy}/status").read_text()
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    user.host("cat", f"/proc/{proxy}/environ", status=1)
    user.box("stop")
    wait_for(lambda: not Path(f"/proc/{proxy}").exists(), "the proxy's end")


def test_without_its_proxy_the_box_has_no_network(user, proxy):
    os.kill(proxy, signal.SIGKILL)
    wait_for(lambda: "proxy has ended" in user.box("events").stdout)
    for words in ROUTES.values():
        assert user.box("exec", "sh", "-c", f"! curl -s {words} {API} {ADDRESS}").stdout == ""
    assert "start the box again" in user.box("port", "ls", status=1).stderr


def test_the_proxy_ends_with_a_killed_run(user):
    run = user.spawn("box", "run", *ALLOW, "sh", "-c", "echo ready; sleep 600")
    assert run.stdout.readline() == "ready\n"
    pid, = boxes.named(user, "box-proxy")
    handle = os.pidfd_open(pid)
    run.kill()
    assert select.select([handle], [], [], 30)[0]
    os.close(handle)


def test_the_filter_works_with_the_setuid_helper(user, serve):
    serve(port=80)
    local = serve(address="127.0.0.1")
    use_setuid_helper(user)
    for route in ROUTES:
        assert curl(user, API, *ALLOW, route=route) == "hello\n"
    assert reached(user, *ALLOW) == [API]
    assert curl(user, f"localhost:{local.port}", "--host-port", str(local.port)) == "hello\n"


@pytest.mark.parametrize("caller", CALLERS)
def test_all_local_delivers_any_address_and_port_inside_the_namespace(user, caller):
    script = ("python3 -c \"import socket as s; a = s.create_server(('', 80));"
              "s.create_connection(('198.19.0.7', 80)); print(a.accept()[0].getsockname()[0])\"")
    helper = Helper(user, caller)
    assert helper.sh(script, "--unshare-net", "--all-local").stdout == "198.19.0.7\n"
    helper.sh(script, "--unshare-net", status=1)


def test_all_local_leaves_a_shared_network_alone(user):
    before = user.host("ip", "route", "show", "table", "all").stdout
    Helper(user, "root").sh(":", "--all-local", status=None)
    assert user.host("ip", "route", "show", "table", "all").stdout == before
