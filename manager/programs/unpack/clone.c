/* Clones in two steps, since a small history can describe a huge tree: first the history, then,
 * once the tree has been counted, the files. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WATCH_MS = 100,
    OWN_FILES = 100,       /* of a repository, beside its objects and references */
    OWN_BYTES = 64 << 20,  /* likewise, above all for the index */
    BLOCK_BYTES = 8 << 10, /* what a member may take on the disk beyond its size */
    COMMIT_LENGTH = 40,
    NOT_FOUND = 127
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A running git, with the pipe from its standard output. */
struct git {
    pid_t pid;
    int output;
};

static int git_start(struct unpack *job, const char *const *words, struct git *git)
{
    autostrv struct strv argv = {0};
    int ends[2];
    strv_split(&argv, "env git", ' ');
    for (; *words; words++)
        if (**words)
            strv_add(&argv, *words);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(&job->err, "cannot start git");
    struct spawn spawn = {.path = "/usr/bin/env",
                          .argv = strv_argv(&argv),
                          .env = environ,
                          .fds = (int[]){-1, ends[1], STDERR_FILENO},
                          .fd_count = 3};
    *git = (struct git){spawn_start(&spawn, &job->err), ends[0]};
    close(ends[1]);
    return git->pid < 0 ? -1 : 0;
}

/* What git leaves running ends with the box. */
static int git_finish(struct unpack *job, struct git *git)
{
    if (job->quota.is_exceeded)
        kill(git->pid, SIGKILL);
    fd_close(&git->output);
    int status = spawn_wait(git->pid);
    if (job->quota.is_exceeded || status == 0)
        return job->quota.is_exceeded ? -1 : 0;
    return fail(&job->err,
                status == NOT_FOUND ? "install git" : "check the repository and the ref");
}

static void check_size(struct unpack *job, enum quota_id id, uint64_t bytes)
{
    struct tree_usage usage = {0};
    tree_measure(job->folder, UNPACK_RESULT, INT64_MAX, &usage);
    if (usage.bytes >= bytes)
        quota_exceed(&job->quota, id);
    else if (usage.files > job->quota.left[QUOTA_MEMBERS] + OWN_FILES)
        quota_exceed(&job->quota, QUOTA_MEMBERS);
}

/* Runs git, for as long as the result takes less than `bytes`. Empty words are left out. */
static int git_within(struct unpack *job, enum quota_id id, uint64_t bytes,
                      const char *const *words)
{
    struct git git;
    char block[4096];
    if (git_start(job, words, &git) < 0)
        return -1;
    do {
        while (!job->quota.is_exceeded && io_wait(git.output, POLLIN, WATCH_MS) == 0)
            check_size(job, id, bytes);
    } while (!job->quota.is_exceeded && read(git.output, block, sizeof(block)) > 0);
    check_size(job, id, bytes);
    return git_finish(job, &git);
}

static int git_fetching(struct unpack *job, const char *const *words)
{
    return git_within(job, QUOTA_INPUT, job->quota.left[QUOTA_INPUT], words);
}

static int git_run(struct unpack *job, const char *const *words)
{
    struct git git;
    autobuf struct buf unused = {0};
    if (git_start(job, words, &git) < 0)
        return -1;
    io_read_all(git.output, 1 << 16, &unused);
    return git_finish(job, &git);
}

static bool has_commit(struct unpack *job, const char *name)
{
    autofree char *commit = xformat("%s^{commit}", name);
    return git_run(job, WORDS("rev-parse", "-q", "--verify", commit)) == 0;
}

/* Takes the tree of a commit from the quota. Git prints "MODE KIND ID SIZE\tPATH" for each member.
 */
static int count_tree(struct unpack *job, const char *commit)
{
    struct git git;
    if (git_start(job, WORDS("ls-tree", "-r", "-t", "-l", "-z", commit), &git) < 0)
        return -1;
    FILE *lines = fdopen(fd_take(&git.output), "r");
    autofree char *line = NULL;
    size_t capacity = 0;
    if (!lines)
        mem_exhausted();
    while (!job->quota.is_exceeded && getdelim(&line, &capacity, '\0', lines) > 0) {
        const char *size = memrchr(line, ' ', strcspn(line, "\t"));
        if (quota_take(&job->quota, QUOTA_MEMBERS, 1) == 0 && size)
            quota_take(&job->quota, QUOTA_UNPACKED, strtoull(size, NULL, 10));
    }
    fclose(lines);
    return git_finish(job, &git);
}

static int check_out(struct unpack *job, const char *commit)
{
    struct quota before = job->quota;
    struct tree_usage history = {0};
    if (count_tree(job, commit) < 0)
        return -1;
    /* Attributes can still make a file grow as it is written. */
    uint64_t members = before.left[QUOTA_MEMBERS] - job->quota.left[QUOTA_MEMBERS];
    job->quota = before;
    tree_measure(job->folder, UNPACK_RESULT, INT64_MAX, &history);
    uint64_t bytes =
        history.bytes + before.left[QUOTA_UNPACKED] + members * BLOCK_BYTES + OWN_BYTES;
    return git_within(job, QUOTA_UNPACKED, bytes,
                      text_is(commit, "HEAD") ? WORDS("reset", "-q", "--hard")
                                              : WORDS("checkout", "-qf", "--detach", commit));
}

/* Or a bundle. A .git that is a file names a folder which this box cannot see. */
static bool is_repository(void)
{
    return access(UNPACK_SOURCE "/.git/HEAD", F_OK) == 0 ||
           access(UNPACK_SOURCE "/HEAD", F_OK) == 0 || access(UNPACK_SOURCE "/.", F_OK) < 0;
}

static int configure(struct unpack *job, const struct clone_request *request, bool is_local)
{
    const char *token = *request->token_variable ? getenv(request->token_variable) : NULL;
    setenv("GIT_ALLOW_PROTOCOL", is_local ? "file" : "https:http:git", true);
    setenv("GIT_TERMINAL_PROMPT", "0", true);
    setenv("GIT_LFS_SKIP_SMUDGE", "1", true);
    if (is_local && !is_repository())
        return fail(&job->err,
                    "%s is not the top of a repository; for a linked worktree or a "
                    "submodule, name the repository that it belongs to",
                    request->origin);
    /* These settings end with the box. A source may belong to another user. */
    if (is_local)
        return git_run(job, WORDS("config", "--global", "safe.directory", "*"));
    if (!token)
        return 0;
    autofree char *login = xformat("x-access-token:%s", token);
    autobuf struct buf header = {0};
    buf_add_text(&header, "Authorization: Basic ");
    text_base64(login, strlen(login), &header);
    return git_run(job, WORDS("config", "--global", "http.extraHeader", buf_text(&header)));
}

static bool looks_like_commit(const char *ref)
{
    return strlen(ref) >= 7 && !ref[strspn(ref, "0123456789abcdefABCDEF")];
}

int unpack_clone(struct unpack *job, const struct clone_request *request)
{
    const char *ref = text_is(request->ref, "HEAD") ? "" : request->ref, *commit = "HEAD";
    bool is_local = request->origin[0] == '/';
    bool detaches = looks_like_commit(ref) || text_starts(ref, "refs/");
    autofree char *branch = *ref && !detaches ? xformat("--branch=%s", ref) : xstrdup("");
    autofree char *depth = *request->depth ? xformat("--depth=%s", request->depth) : xstrdup("");
    if (configure(job, request, is_local) < 0 ||
        git_fetching(job, WORDS("clone", "-q", "--no-checkout", "--no-local", "--origin=origin",
                                branch, depth, "--", is_local ? UNPACK_SOURCE : request->origin,
                                UNPACK_RESULT)) < 0)
        return -1;
    if (chdir(UNPACK_RESULT) < 0)
        return fail_errno(&job->err, "cannot enter the clone");
    if (detaches)
        commit = looks_like_commit(ref) && has_commit(job, ref) ? ref : "FETCH_HEAD";
    if (text_is(commit, "FETCH_HEAD") &&
        git_fetching(job, WORDS("fetch", "-q", depth, "--", "origin", ref)) < 0)
        return *depth && looks_like_commit(ref) && strlen(ref) < COMMIT_LENGTH
                   ? fail(&job->err, "with \"depth\", a commit needs its whole id")
                   : -1;
    if (is_local && git_run(job, WORDS("remote", "set-url", "origin", request->origin)) < 0)
        return -1;
    if (*ref || has_commit(job, commit))
        return check_out(job, commit);
    puts("the repository has no commit on its default branch, so no file is checked out");
    return 0;
}
