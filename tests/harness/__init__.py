"""What the end-to-end tests and the benchmarks share."""

from .host import GID, UID, USER, as_root, as_user, bind, isolate, scratch, unbind
from .terminal import Terminal
from .user import User, wait_for

__all__ = ["GID", "UID", "USER", "Terminal", "User", "as_root", "as_user", "bind", "isolate",
           "scratch", "unbind", "wait_for"]
