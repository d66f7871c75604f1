"""What `make sanitize` adds to the programs and to the tests."""
