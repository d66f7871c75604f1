/* box-unpack: copies, unpacks or clones one source of a manifest. It runs inside a box. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

static int usage(struct unpack *job)
{
    return fail(&job->err, "box-unpack is for `box create` to run; see box-manifest(5)");
}

static int run(struct unpack *job, int count, char **words)
{
    uint64_t strip;
    for (int id = 0; id <= QUOTA_MEMBERS; id++, count--)
        if (count < 2 || !text_number(*words++, UINT64_MAX, &job->quota.left[id]))
            return usage(job);
    if ((job->folder = dir_open(AT_FDCWD, ".")) < 0)
        return fail_errno(&job->err, "cannot open the folder to unpack into");
    if (text_is(words[0], "copy") && count == 1)
        return unpack_copy(job, UNPACK_SOURCE);
    if (text_is(words[0], "git") && count == 5)
        return unpack_clone(job, &(struct clone_request){words[1], words[2], words[3], words[4]});
    if (!text_is(words[0], "archive") || count != 2 || !text_number(words[1], UINT64_MAX, &strip))
        return usage(job);
    autoclose int fd = file_open(AT_FDCWD, UNPACK_SOURCE, O_RDONLY, 0);
    return fd < 0 ? fail_errno(&job->err, "cannot read the archive")
                  : unpack_archive(job, fd, strip);
}

int main(int argc, char **argv)
{
    static struct unpack job;
    /* libarchive converts names to the locale's encoding. */
    setlocale(LC_CTYPE, "C.UTF-8");
    int result = run(&job, argc - 1, argv + 1);
    if (job.quota.is_exceeded)
        return UNPACK_EXCEEDED + (int)job.quota.exceeded;
    if (result < 0)
        fprintf(stderr, "%s\n", job.err.text);
    else if (job.special_files)
        printf("left out what is no file, folder or link (%" PRIu64 ")\n", job.special_files);
    return result < 0;
}
