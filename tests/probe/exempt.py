"""The tests that cannot hold under the sanitizers, and why. `make test` runs them all."""

EXEMPT: dict[str, str] = {
}
