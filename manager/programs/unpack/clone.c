/* Clones a git repository, within the quota. A small history can describe a huge tree, so this
 * takes two steps: it fetches the history, and checks out the files only after counting them. */
#include "programs/unpack/unpack.h"

#include "base/text.h"
#include "base/tree.h"
#include "programs/unpack/git_command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Allowances for what a checkout takes on disk beyond the sizes of its files. */
    GIT_OWN_BYTES = 64 << 20,      /* mainly for the index */
    OVERHEAD_PER_MEMBER = 8 << 10, /* for partly used blocks */

    COMMIT_ID_LENGTH = 40,
    ABBREVIATED_ID_LENGTH_MIN = 7,
};

/* A clone_request, as git needs it. */
struct clone {
    struct unpack *job;
    const char *origin;
    bool is_local;
    const char *ref;          /* "" for the default branch */
    const char *depth_option; /* "--depth=N", or "" */
};

static bool looks_like_commit_id(const char *ref)
{
    size_t hex_digits = strspn(ref, "0123456789abcdefABCDEF");

    return ref[hex_digits] == '\0' && hex_digits >= ABBREVIATED_ID_LENGTH_MIN;
}

/* `git clone --branch` takes only branches and tags. Any other ref gets a detached HEAD. */
static bool needs_detached_head(const char *ref)
{
    return looks_like_commit_id(ref) || text_starts(ref, "refs/");
}

static bool source_is_repository_or_bundle(void)
{
    /* A .git that is a file does not count: it names a directory that this box cannot see. */
    if (access(UNPACK_SOURCE "/.git/HEAD", F_OK) == 0)
        return true;
    if (access(UNPACK_SOURCE "/HEAD", F_OK) == 0)
        return true;

    /* What is not a directory is taken for a bundle. */
    return access(UNPACK_SOURCE "/.", F_OK) < 0;
}

/* This and the next function write the global git configuration, which ends with the box. */
static int configure_for_local_source(const struct clone *clone)
{
    setenv("GIT_ALLOW_PROTOCOL", "file", true);

    if (!source_is_repository_or_bundle())
        return fail(&clone->job->err,
                    "%s is not the top of a repository; for a linked worktree or a "
                    "submodule, name the repository that it belongs to",
                    clone->origin);

    /* The source may belong to another user. */
    return git_command_run(clone->job, GIT_ARGS("config", "--global", "safe.directory", "*"));
}

static int configure_for_remote_source(const struct clone *clone, const char *token_variable)
{
    const char *token = NULL;
    if (token_variable[0] != '\0')
        token = getenv(token_variable);

    setenv("GIT_ALLOW_PROTOCOL", "https:http:git", true);
    if (!token)
        return 0;

    autofree char *login = xformat("x-access-token:%s", token);
    autobuf struct buf header = {0};
    buf_add_text(&header, "Authorization: Basic ");
    text_base64(login, strlen(login), &header);

    return git_command_run(clone->job,
                           GIT_ARGS("config", "--global", "http.extraHeader", buf_text(&header)));
}

static int configure_git(const struct clone *clone, const char *token_variable)
{
    setenv("GIT_TERMINAL_PROMPT", "0", true);
    setenv("GIT_LFS_SKIP_SMUDGE", "1", true);

    if (clone->is_local)
        return configure_for_local_source(clone);
    return configure_for_remote_source(clone, token_variable);
}

/* Runs a git command that downloads history. */
static int run_download(struct unpack *job, const char *const *arguments)
{
    return git_command_run_limited(job, QUOTA_INPUT, job->quota.left[QUOTA_INPUT], arguments);
}

/* Clones without checking out any file, and makes the clone the current directory. */
static int clone_history(const struct clone *clone)
{
    autobuf struct buf branch_option = {0};
    if (clone->ref[0] != '\0' && !needs_detached_head(clone->ref))
        buf_printf(&branch_option, "--branch=%s", clone->ref);

    const char *source = clone->is_local ? UNPACK_SOURCE : clone->origin;
    const char *const *arguments =
        GIT_ARGS("clone", "-q", "--no-checkout", "--no-local", "--origin=origin",
                 buf_text(&branch_option), clone->depth_option, "--", source, UNPACK_RESULT);
    if (run_download(clone->job, arguments) < 0)
        return -1;

    if (chdir(UNPACK_RESULT) < 0)
        return fail_errno(&clone->job->err, "cannot enter the clone");
    return 0;
}

static bool has_commit(struct unpack *job, const char *name)
{
    autofree char *commit = xformat("%s^{commit}", name);

    return git_command_run(job, GIT_ARGS("rev-parse", "-q", "--verify", commit)) == 0;
}

/* Fetches the requested ref into FETCH_HEAD. */
static int fetch_ref(const struct clone *clone)
{
    const char *const *arguments =
        GIT_ARGS("fetch", "-q", clone->depth_option, "--", "origin", clone->ref);
    if (run_download(clone->job, arguments) == 0)
        return 0;

    /* A server does not accept an abbreviated id, and a shallow clone may lack the commit. */
    bool is_abbreviated = looks_like_commit_id(clone->ref) && strlen(clone->ref) < COMMIT_ID_LENGTH;
    if (is_abbreviated && clone->depth_option[0] != '\0')
        return fail(&clone->job->err, "with \"depth\", a commit needs its whole id");
    return -1;
}

/* Returns a name for the commit to check out, after fetching it if the clone lacks it; or NULL. */
static const char *obtain_commit(const struct clone *clone)
{
    if (!needs_detached_head(clone->ref))
        return "HEAD";
    if (looks_like_commit_id(clone->ref) && has_commit(clone->job, clone->ref))
        return clone->ref;

    if (fetch_ref(clone) < 0)
        return NULL;
    return "FETCH_HEAD";
}

/* Takes one record of `git ls-tree -l`, "MODE TYPE ID SIZE\tPATH", from the quota. */
static void charge_tree_entry(struct quota *quota, const char *record)
{
    if (quota_take(quota, QUOTA_MEMBERS, 1) < 0)
        return;

    /* The size of a directory is "-", which reads as 0. */
    const char *size = memrchr(record, ' ', strcspn(record, "\t"));
    if (size)
        quota_take(quota, QUOTA_UNPACKED, strtoull(size, NULL, 10));
}

/* Takes the whole tree of a commit from the quota, without writing any file. */
static int charge_tree(struct unpack *job, const char *commit)
{
    struct git_command command;
    if (git_command_start(job, GIT_ARGS("ls-tree", "-r", "-t", "-l", "-z", commit), &command) < 0)
        return -1;

    FILE *records = fdopen(fd_take(&command.stdout_fd), "r");
    if (!records)
        mem_exhausted();

    autofree char *record = NULL;
    size_t capacity = 0;
    while (!job->quota.is_exceeded) {
        if (getdelim(&record, &capacity, '\0', records) <= 0)
            break;
        charge_tree_entry(&job->quota, record);
    }

    fclose(records);
    return git_command_finish(job, &command);
}

static int check_out(struct unpack *job, const char *commit)
{
    /* Charging the tree only tests whether it fits, so put the quota back afterwards. */
    struct quota original = job->quota;
    if (charge_tree(job, commit) < 0)
        return -1;
    uint64_t members = original.left[QUOTA_MEMBERS] - job->quota.left[QUOTA_MEMBERS];
    job->quota = original;

    /* Git attributes can still make a file grow as it is written, so limit the checkout too. */
    struct tree_usage history = {0};
    tree_measure(job->dir, UNPACK_RESULT, INT64_MAX, &history);
    uint64_t overhead = members * OVERHEAD_PER_MEMBER + GIT_OWN_BYTES;
    uint64_t bytes_max = history.bytes + job->quota.left[QUOTA_UNPACKED] + overhead;

    if (text_is(commit, "HEAD"))
        return git_command_run_limited(job, QUOTA_UNPACKED, bytes_max,
                                       GIT_ARGS("reset", "-q", "--hard"));
    return git_command_run_limited(job, QUOTA_UNPACKED, bytes_max,
                                   GIT_ARGS("checkout", "-qf", "--detach", commit));
}

int unpack_clone(struct unpack *job, const struct clone_request *request)
{
    autobuf struct buf depth_option = {0};
    if (request->depth[0] != '\0')
        buf_printf(&depth_option, "--depth=%s", request->depth);

    struct clone clone = {
        .job = job,
        .origin = request->origin,
        .is_local = request->origin[0] == '/',
        .ref = text_is(request->ref, "HEAD") ? "" : request->ref,
        .depth_option = buf_text(&depth_option),
    };
    if (configure_git(&clone, request->token_variable) < 0)
        return -1;
    if (clone_history(&clone) < 0)
        return -1;

    const char *commit = obtain_commit(&clone);
    if (!commit)
        return -1;

    /* The origin has been UNPACK_SOURCE so far, which means nothing outside this box. */
    if (clone.is_local) {
        if (git_command_run(job, GIT_ARGS("remote", "set-url", "origin", clone.origin)) < 0)
            return -1;
    }

    if (clone.ref[0] == '\0' && !has_commit(job, commit)) {
        puts("the repository has no commit on its default branch, so no file is checked out");
        return 0;
    }
    return check_out(job, commit);
}
