"""Many boxes of one user, all running at once."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

from .boxes import start, wait_until_gone
from .user import User

AT_ONCE = 8


class Crowd:
    def __init__(self, user: User, count: int) -> None:
        self.user = user
        self.projects = [user.write(f"src/p{n}/name", f"p{n}").parent for n in range(count)]

    def _each(self, action: Callable[[Path], Any]) -> list[Any]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(action, self.projects))

    def start(self) -> None:
        self._each(lambda project: start(self.user, "echo ready; exec cat", project))
        assert [box["state"] for box in self.user.boxes()] == ["running"] * len(self.projects)

    def ask(self) -> None:
        """Each box must answer from its own project."""
        names = self._each(lambda project: self.user.box("exec", "cat", "name", cwd=project).stdout)
        assert names == [project.name for project in self.projects]

    def stop(self) -> None:
        """No process and no socket may stay."""
        self._each(lambda project: self.user.box("stop", cwd=project))
        wait_until_gone(self.user)
        assert [box["state"] for box in self.user.boxes()] == ["stopped"] * len(self.projects)
        assert not [path for path in self.user.runtime.rglob("*") if path.is_socket()]
