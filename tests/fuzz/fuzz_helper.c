/* box-helper's arguments, each ended by a NUL, after a byte that says who calls. What is accepted
 * is fit for the steps that follow, and means the same when it comes through --args.
 *
 * The parser ends the process, reads descriptors and sets the environment. So its source is
 * compiled in here, with those calls turned to a jump, the input and a transcript. */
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
static const char *files[2];
static size_t file_sizes[2], block_count;
static void *blocks[2 * INPUT_MAX];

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
    *size = file_sizes[fd == ARGS_FD];
    if (*size > limit)
        fail("%s: too long", option);
    return memcpy(allocate(*size + 1, 1), files[fd == ARGS_FD], *size);
}

static void check_op(const struct request *parsed, size_t index)
{
    const struct op *op = &parsed->ops[index];
    assert(op->mode <= 07777 && op->fd >= -1 && op->fd < OPEN_FDS);
    assert(op->run ? op->dest != NULL : op->source && index + 1 < parsed->op_count);
    assert(!op->size || op->run == op_tmpfs);
    assert((op->run == op_overlay) == (op->layers > 0));
    assert(op->layers <= MAX_LAYERS && op->layers <= index && !(op->layers && parsed->setuid));
    for (size_t back = 1; back <= op->layers; back++)
        assert(!parsed->ops[index - back].run);
    assert(op->run || !op[1].run || op[1].layers);
    fprintf(transcript, "%p %u %s %s %s %s %d %o %zu\n", (void *)op->run, op->flags,
            op->source ?: "", op->workdir ?: "", op->dest ?: "", op->size ?: "", op->fd, op->mode,
            op->layers);
}

static void check_request(const struct request *parsed)
{
    unsigned spaces = parsed->namespaces;
    assert(parsed->command[0] && spaces & CLONE_NEWNS);
    assert(!parsed->hostname || spaces & CLONE_NEWUTS);
    assert(!parsed->as_pid_1 || spaces & CLONE_NEWPID);
    assert(parsed->uid != (uid_t)-1 && parsed->gid != (gid_t)-1);
    if (parsed->setuid)
        assert(!(spaces & CLONE_NEWUSER) && parsed->uid == parsed->caller_uid &&
               parsed->gid == parsed->caller_gid);
    else if (parsed->caller_uid || parsed->uid)
        assert(spaces & CLONE_NEWUSER && !parsed->try_userns);
    for (size_t i = 0; i < parsed->op_count; i++)
        check_op(parsed, i);
    fprintf(transcript, "%x %u %u %d %u %s %s %s\n", spaces, parsed->uid, parsed->gid,
            parsed->status_fd, parsed->filter.len, parsed->hostname ?: "", parsed->chdir ?: "",
            parsed->argv0 ?: "");
}

/* Returns the command, or NULL for a refusal. The caller frees the transcript. */
static char **parse(uint8_t caller, char **argv, char **text)
{
    static struct request parsed;
    size_t len;
    memset(&parsed, 0, offsetof(struct request, ops));
    memset(&pending, 0, sizeof(pending));
    parsed.setuid = caller == 's';
    parsed.uid = parsed.caller_uid = parsed.gid = parsed.caller_gid = caller == 'r' ? 0 : 1000;
    transcript = open_memstream(text, &len);
    assert(transcript);
    if (setjmp(ending) == 0) {
        options_parse(&parsed, argv);
        check_request(&parsed);
    } else {
        parsed.command = NULL;
    }
    assert(fclose(transcript) == 0);
    return parsed.command;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > INPUT_MAX)
        return 0;
    char *words = memcpy(allocate(size, 1), data + 1, size - 1), *direct = NULL, *filed = NULL;
    char **argv = allocate(size + 1, sizeof(*argv));
    size_t count = 0;
    for (char *word = words; word < words + size; word += strlen(word) + 1)
        argv[count++] = word;
    files[0] = files[1] = argv[count - 1];
    file_sizes[0] = file_sizes[1] = strlen(argv[count - 1]);
    char **command = parse(data[0], argv, &direct);

    /* Neither --args nor the `--` that ends the options can stand in such a file. */
    bool can_move = command != NULL;
    for (char **word = argv; can_move && word < command; word++)
        can_move = strcmp(*word, "--args") != 0 && strcmp(*word, "--") != 0 &&
                   strtol(*word, NULL, 10) != ARGS_FD;
    if (can_move) {
        files[1] = words;
        file_sizes[1] = (size_t)(*command - words);
        char *moved[] = {"--args", "9", "true", NULL};
        bool is_accepted = parse(data[0], moved, &filed);
        assert(is_accepted && strcmp(direct, filed) == 0);
    }
    free(direct);
    free(filed);
    while (block_count)
        free(blocks[--block_count]);
    return 0;
}
