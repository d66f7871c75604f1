"""-x: the display and audio, and nothing else of the desktop."""

import contextlib
import os
import socket

import pytest

COOKIE, OTHER_COOKIE = "11" * 16, "22" * 16


@pytest.fixture
def display(user):
    """An X server that lets in only those with the cookie."""
    authority = user.write("cookies", "", 0o600)
    user.host("xauth", "-f", authority, "add", ":0", ".", COOKIE)
    server = user.spawn("Xvfb", "-displayfd", "1", "-auth", authority, "-nolisten", "tcp",
                        "-noreset", "-screen", "0", "321x123x24")
    number = int(server.stdout.readline())
    user.env["DISPLAY"] = f":{number}"
    user.write(".Xauthority", "", 0o600)
    user.host("xauth", "add", f":{number}", ".", COOKIE)
    user.host("xauth", "add", f":{number + 1}", ".", OTHER_COOKIE)
    yield f":{number}"
    server.terminate()
    server.wait(30)


@pytest.mark.parametrize("flags", [[], ["--net"], ["-H"]])
def test_a_client_reaches_the_display_only_with_x(user, display, flags):
    assert "321x123" in user.box("run", "-x", *flags, "xdpyinfo").stdout
    user.box("run", *flags, "-e", f"DISPLAY={display}", "xdpyinfo", status=1)


def test_the_screen_number_and_a_named_authority_are_kept(user, display):
    (user.home / ".Xauthority").rename(user.runtime / "xauth")
    user.box("run", "-x", "xdpyinfo", status=1)
    env = {"XAUTHORITY": user.runtime / "xauth", "DISPLAY": f"{display}.0"}
    assert user.sh("xdpyinfo >/dev/null && echo $DISPLAY", "-x", "--net",
                   env=env).stdout.endswith(".0\n")


def test_only_that_displays_cookie_gets_in(user, display):
    cookies = user.sh("cat $XAUTHORITY", "-x", text=False).stdout.hex()
    assert COOKIE in cookies and OTHER_COOKIE not in cookies


def test_a_lasting_box_reaches_the_display(user, display):
    user.box("-d", "-x", "--net", "--agent", "shell", ".")
    assert "321x123" in user.box("exec", "xdpyinfo").stdout


def test_a_volume_over_the_socket_is_refused(user, display):
    data = user.write("data/file", "").parent
    assert "--x11" in user.sh(":", "-x", "-v", "~/data:/tmp:rw", status=125).stderr
    assert os.listdir(data) == ["file"]


def test_wayland_and_audio_get_in_but_not_the_rest_of_the_runtime_folder(user):
    code = ("import os, socket\nos.chdir(os.environ['XDG_RUNTIME_DIR'])\n"
            "for path in os.environ['WAYLAND_DISPLAY'], os.environ['PULSE_SERVER'][5:], "
            "'pipewire-0':\n    socket.socket(socket.AF_UNIX).connect(path)\n"
            "print(len(os.listdir()), 'DBUS_SESSION_BUS_ADDRESS' in os.environ)")
    user.env.update(WAYLAND_DISPLAY="wayland-1", DBUS_SESSION_BUS_ADDRESS="unix:path=bus")
    (user.runtime / "pulse").mkdir()
    with contextlib.ExitStack() as servers:
        for name in "wayland-1", "pulse/native", "pipewire-0", "bus", "ssh-agent":
            servers.enter_context(socket.create_server(str(user.runtime / name),
                                                       family=socket.AF_UNIX))
        done = user.box("run", "-x", "python3", "-c", code)
        assert (done.stdout, done.stderr) == ("3 False\n", "")
        assert user.sh("ls -A $XDG_RUNTIME_DIR").stdout == ""


def test_sys_is_there_and_a_missing_display_is_reported(user):
    assert "no display" in user.sh("test -d /sys/devices", "-x").stderr
