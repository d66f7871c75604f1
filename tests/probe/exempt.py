"""The tests that cannot hold under the sanitizers, and why. `make test` runs them all."""

EXEMPT = {
    "test_no_call_that_strace_fails_weakens_the_sandbox":
        "it fails every system call in turn, and ASan reports the failure of its own",
    "test_no_single_failed_call_weakens_the_sandbox": "likewise",
    "test_a_sparse_file_takes_no_room_and_no_memory":
        "ASan's shadow memory is beyond the data limit that it sets",
    "test_a_100_mb_upload_arrives_whole_in_little_memory":
        "ASan's own memory is beyond the peak that it allows the proxy",
    **{f"test_a_full_disk_is_named[tmp-{state}]": "it mounts over /tmp, and so hides the probe"
       for state in ("new", "stopped", "running")},
}
