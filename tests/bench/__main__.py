"""Runs `rows(user)` of each bench_NAME.py, or of those named, and prints one table."""

import importlib
import sys
from pathlib import Path

from harness import User, as_user, isolate


def main(names: list[str]) -> None:
    names = names or sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    modules = [importlib.import_module(f"bench.bench_{name}") for name in names]
    with isolate(), as_user():
        for module in modules:
            user = User()
            try:
                for row in module.rows(user):
                    target = f"{'>=' if row.at_least else '<='} {row.target:g}{row.unit}"
                    print(f"{row.what:<52} {row.value:7.2f}{row.unit:<3} {target:<9} "
                          f"{'met' if row.met() else 'MISSED':<7}{row.detail}", flush=True)
            finally:
                user.close()


if __name__ == "__main__":
    main(sys.argv[1:])
