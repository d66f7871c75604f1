"""Reading the source tree, which may be closed to the tests' user."""

from .host import SOURCE, as_root


def read_sources(*patterns: str) -> dict[str, str]:
    """The text of each file that matches a glob, by its path from the top of the tree."""
    with as_root():
        return {str(path.relative_to(SOURCE)): path.read_text()
                for pattern in patterns for path in SOURCE.glob(pattern)}


def read_source(path: str) -> str:
    return read_sources(path)[path]
