/* ssh refuses an included file that belongs neither to root nor to the user, and in a box root's
 * files appear to belong to nobody. So each is covered by a copy, which is the user's. */
#include "sandbox/plan/git.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

enum {
    INCLUDED_MAX = 64,
    SSH_CONFIG_MAX = 256 << 10
};

#define SSH_FOLDER "/etc/ssh"

static void add_matches(const char *word, struct strv *files)
{
    autofree char *pattern = path_expand(word, "/nonexistent", SSH_FOLDER);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && files->count < INCLUDED_MAX; i++) {
        autofree char *real = path_resolve(found.gl_pathv[i], NULL);
        if (real)
            strv_add_unique(files, real);
    }
    globfree(&found);
}

static void add_included(char *text, struct strv *files)
{
    static const char gaps[] = " \t\r=\"";
    for (char *line, *lines; (line = strtok_r(text, "\n", &lines)); text = NULL) {
        char *words, *word = strtok_r(line, gaps, &words);
        if (word && strcasecmp(word, "include") == 0)
            while ((word = strtok_r(NULL, gaps, &words)) && *word != '#')
                add_matches(word, files);
    }
}

void git_ssh_add(struct builder *builder)
{
    autostrv struct strv files = {0};
    if (getuid() != 0)
        strv_add(&files, SSH_FOLDER "/ssh_config");
    for (size_t i = 0; i < files.count; i++) {
        char *file = files.items[i];
        autofree char *shown = i ? plan_host_path(builder->plan, file) : NULL;
        autobuf struct buf text = {0};
        if ((i && (!text_is(shown, file) || !path_within_any(file, &builder->system_folders))) ||
            file_read_trusted(file, SSH_CONFIG_MAX, &text) < 0)
            continue;
        if (i)
            plan_add(builder->plan, (struct mount){MOUNT_DATA, (char *)buf_text(&text), text.len,
                                                   file, .mode = 0644});
        if (text.len)
            add_included(text.data, &files);
    }
}
