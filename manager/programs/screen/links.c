#include "programs/screen/links.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    TARGET_LENGTH_MAX = 2100,
    RECENT_LINKS = 32
};

/* A program that repaints its screen sends the same few links again and again. */
static uint16_t find_recent(const struct links *links, const char *target)
{
    for (int age = 0; age < RECENT_LINKS; age++) {
        uint16_t link = (uint16_t)(links->newest - age);

        if (text_is(links_target(links, link), target))
            return link;
    }
    return 0;
}

uint16_t links_add(struct links *links, const char *target)
{
    const char *separator = strchr(target, ';');
    if (!separator || separator[1] == '\0' || strlen(target) > TARGET_LENGTH_MAX)
        return 0;

    uint16_t known = find_recent(links, target);
    if (known)
        return known;

    /* The numbers wrap round, and skip 0. */
    links->newest++;
    if (links->newest == 0)
        links->newest = 1;

    char **slot = &links->targets[links->newest % LINKS_MAX];
    free(*slot);
    *slot = xstrdup(target);
    return links->newest;
}

void links_write(const char *target, struct buf *out)
{
    buf_printf(out, "\033]8;%s\033\\", target ? target : ";");
}

void links_free(struct links *links)
{
    for (size_t i = 0; i < LINKS_MAX; i++)
        mem_free(&links->targets[i]);
}
