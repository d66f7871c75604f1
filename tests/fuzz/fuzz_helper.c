/* Fuzzes box-helper's option parser. The input is a byte that says who calls, and then arguments
 * that each end with a NUL. Whatever the parser accepts must be fit for the later steps, and must
 * mean the same when it comes through --args.
 *
 * The parser ends the process, reads descriptors and sets the environment. So its source is
 * included here, with macros that turn those calls into a longjmp, the input and a transcript. */
#include "fuzz.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INPUT_MAX = 4096,
    OPEN_FDS = 10,
    ARGS_FD = 9 /* holds the options; the others hold the input's last word */
};

static jmp_buf ending;
static FILE *transcript;
static void *blocks[2 * INPUT_MAX];
static size_t block_count;

struct file {
    const char *data;
    size_t size;
};

static struct file args_file;
static struct file other_files;

/* The helper frees nothing that the request may point into, and nothing when it fails. */
static void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    assert(block && block_count < sizeof(blocks) / sizeof(*blocks));
    blocks[block_count++] = block;
    return block;
}

static int note_variable(const char *name, const char *value)
{
    return fprintf(transcript, "%s=%s\n", name, value) < 0 ? -1 : 0;
}

#define calloc allocate
#define free(block) (void)(block)
#define fcntl(fd, ...) ((fd) < OPEN_FDS ? 0 : -1)
#define fd_read_all read_file
#define setenv(name, value, replace) note_variable(name, value)
#define unsetenv(name) note_variable(name, "(unset)")
#define clearenv() note_variable("(all)", "(unset)")
#define puts(text) (void)fputs(text, transcript)
#define printf(...) (void)fprintf(transcript, __VA_ARGS__)
#define _exit(status) longjmp(ending, 1) // NOLINT(bugprone-reserved-identifier,cert-*)
#include "helper/options.c"              // NOLINT(bugprone-suspicious-include)
#undef free

int fail_channel = -1;

void fail_with(int error UNUSED, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    assert(vsnprintf(NULL, 0, format, args) > 0);
    va_end(args);
    longjmp(ending, 1);
}

char *read_file(int fd, size_t limit, size_t *size, const char *option)
{
    const struct file *file = fd == ARGS_FD ? &args_file : &other_files;

    if (file->size > limit)
        fail("%s: too long", option);

    *size = file->size;
    return memcpy(allocate(file->size + 1, 1), file->data, file->size);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void check_op(const struct request *parsed, size_t index)
{
    const struct op *op = &parsed->ops[index];

    assert(op->mode <= 07777);
    assert(op->fd >= -1 && op->fd < OPEN_FDS);
    assert(!op->size || op->run == op_tmpfs);

    if (op->run) {
        assert(op->dest);
    } else {
        /* A layer is followed by another one, or by its overlay. */
        assert(op->source && index + 1 < parsed->op_count);
        assert(!op[1].run || op[1].layers);
    }

    /* An overlay, and nothing else, is preceded by its layers. */
    assert((op->run == op_overlay) == (op->layers > 0));
    assert(op->layers <= MAX_LAYERS && op->layers <= index);
    assert(!(op->layers && parsed->caller.setuid));
    for (size_t back = 1; back <= op->layers; back++)
        assert(!parsed->ops[index - back].run);

    fprintf(transcript, "%p %u %s %s %s %s %d %o %zu\n", (void *)op->run, op->flags,
            or_empty(op->source), or_empty(op->workdir), or_empty(op->dest), or_empty(op->size),
            op->fd, op->mode, op->layers);
}

static void check_request(const struct request *parsed)
{
    unsigned namespaces = parsed->namespaces;

    assert(parsed->command[0]);
    assert(namespaces & CLONE_NEWNS);
    assert(!parsed->hostname || (namespaces & CLONE_NEWUTS));
    assert(!parsed->as_pid_1 || (namespaces & CLONE_NEWPID));
    assert(parsed->uid != (uid_t)-1 && parsed->gid != (gid_t)-1);

    if (parsed->caller.setuid) {
        assert(!(namespaces & CLONE_NEWUSER));
        assert(parsed->uid == parsed->caller.uid && parsed->gid == parsed->caller.gid);
    } else if (parsed->caller.uid != 0 || parsed->uid != 0) {
        assert((namespaces & CLONE_NEWUSER) && !parsed->try_userns);
    }

    for (size_t i = 0; i < parsed->op_count; i++)
        check_op(parsed, i);

    fprintf(transcript, "%x %u %u %d %u %s %s %s\n", namespaces, parsed->uid, parsed->gid,
            parsed->status_fd, parsed->filter.len, or_empty(parsed->hostname),
            or_empty(parsed->chdir), or_empty(parsed->argv0));
}

/* `who` is 'r' for root, 's' for a user of the setuid helper, and anything else for a plain user.
 * Returns the command, or NULL for a refusal. The caller frees the transcript in `text`. */
static char **parse(uint8_t who, char **argv, char **text)
{
    static struct caller caller;
    caller.setuid = who == 's';
    caller.uid = who == 'r' ? 0 : 1000;
    caller.gid = caller.uid;

    /* Reset the parser's static state. */
    memset(&request, 0, offsetof(struct request, ops));
    memset(&pending, 0, sizeof(pending));

    size_t len;
    transcript = open_memstream(text, &len);
    assert(transcript);

    if (setjmp(ending) == 0)
        check_request(options_parse(&caller, argv));
    else
        request.command = NULL;

    assert(fclose(transcript) == 0);
    return request.command;
}

/* Neither --args nor the `--` that ends the options can stand in an --args file, and its descriptor
 * must be free. */
static bool can_move_to_file(char **argv, char **command)
{
    for (char **word = argv; word < command; word++) {
        if (strcmp(*word, "--args") == 0 || strcmp(*word, "--") == 0)
            return false;
        if (strtol(*word, NULL, 10) == ARGS_FD)
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > INPUT_MAX)
        return 0;

    char *words = memcpy(allocate(size, 1), data + 1, size - 1);
    char **argv = allocate(size + 1, sizeof(*argv));
    size_t count = 0;
    for (char *word = words; word < words + size; word += strlen(word) + 1)
        argv[count++] = word;

    /* First parse the words as arguments. */
    char *direct = NULL;
    other_files = (struct file){argv[count - 1], strlen(argv[count - 1])};
    args_file = other_files;
    char **command = parse(data[0], argv, &direct);

    /* Then pass the same options through --args, and compare the transcripts. */
    char *through_file = NULL;
    if (command && can_move_to_file(argv, command)) {
        args_file = (struct file){words, (size_t)(*command - words)};
        static char *moved[] = {"--args", "9", "true", NULL};
        bool is_accepted = parse(data[0], moved, &through_file);
        assert(is_accepted && strcmp(direct, through_file) == 0);
    }

    free(direct);
    free(through_file);
    while (block_count > 0)
        free(blocks[--block_count]);
    return 0;
}
