/* The payload is the size of the settings, the settings, and then strings that each start with a
 * letter for their role and end with NUL. */
#include "session/protocol/job_spec.h"

#include <stdlib.h>
#include <string.h>

static void pack_string(struct buf *out, char role, const char *text)
{
    if (!text)
        return;
    buf_add_char(out, role);
    buf_add(out, text, strlen(text) + 1);
}

void job_spec_pack(const struct job_spec *spec, struct buf *out)
{
    uint32_t size = sizeof(spec->settings);
    buf_add(out, &size, sizeof(size));
    buf_add(out, &spec->settings, size);
    strv_each (word, &spec->argv)
        pack_string(out, 'a', word);
    strv_each (pair, &spec->env)
        pack_string(out, 'e', pair);
    strv_each (pair, &spec->env_over)
        pack_string(out, 'E', pair);
    strv_each (device, &spec->host_tmpfs)
        pack_string(out, 't', device);
    pack_string(out, 'd', spec->cwd);
    pack_string(out, 'D', spec->cwd_over);
    pack_string(out, 's', spec->session);
}

static void unpack_string(struct job_spec *spec, char role, const char *text)
{
    struct strv *list = role == 'a'   ? &spec->argv
                        : role == 'e' ? &spec->env
                        : role == 'E' ? &spec->env_over
                        : role == 't' ? &spec->host_tmpfs
                                      : NULL;
    char **single = role == 'd'   ? &spec->cwd
                    : role == 'D' ? &spec->cwd_over
                    : role == 's' ? &spec->session
                                  : NULL;
    if (list)
        strv_add(list, text);
    else if (single && !*single)
        *single = xstrdup(text);
}

bool job_spec_unpack(const char *data, size_t len, struct job_spec *spec)
{
    autospec struct job_spec made = {0};
    uint32_t size;
    if (len <= sizeof(size) || data[len - 1] != '\0')
        return false;
    memcpy(&size, data, sizeof(size));
    if (size > len - sizeof(size))
        return false;
    memcpy(&made.settings, data + sizeof(size),
           size < sizeof(made.settings) ? size : sizeof(made.settings));
    for (const char *at = data + sizeof(size) + size; at < data + len; at += strlen(at) + 1)
        if (*at)
            unpack_string(&made, *at, at + 1);
    if (!made.argv.count || !made.cwd)
        return false;
    *spec = made;
    made = (struct job_spec){0};
    return true;
}

void job_spec_free(struct job_spec *spec)
{
    strv_free(&spec->argv);
    strv_free(&spec->env);
    strv_free(&spec->env_over);
    strv_free(&spec->host_tmpfs);
    free(spec->cwd);
    free(spec->cwd_over);
    free(spec->session);
    redact_rules_free(&spec->output);
    *spec = (struct job_spec){0};
}
