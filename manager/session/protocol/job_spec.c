/* The payload is the size of the settings as a uint32_t, the settings, and then strings. Each
 * string starts with a tag that names its field, and ends with NUL. */
#include "session/protocol/job_spec.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum tag {
    TAG_ARGV = 'a',
    TAG_ENV = 'e',
    TAG_ENV_OVERRIDE = 'E',
    TAG_HOST_TMPFS = 't',
    TAG_CWD = 'd',
    TAG_CWD_OVERRIDE = 'D',
    TAG_SESSION = 's',
};

static void pack_string(enum tag tag, const char *text, struct buf *out)
{
    if (!text)
        return;

    buf_add_char(out, (char)tag);
    buf_add(out, text, strlen(text) + 1);
}

static void pack_list(enum tag tag, const struct strv *list, struct buf *out)
{
    strv_each (text, list)
        pack_string(tag, text, out);
}

void job_spec_pack(const struct job_spec *spec, struct buf *out)
{
    uint32_t settings_size = sizeof(spec->settings);
    buf_add(out, &settings_size, sizeof(settings_size));
    buf_add(out, &spec->settings, settings_size);

    pack_list(TAG_ARGV, &spec->argv, out);
    pack_list(TAG_ENV, &spec->env, out);
    pack_list(TAG_ENV_OVERRIDE, &spec->env_overrides, out);
    pack_list(TAG_HOST_TMPFS, &spec->host_tmpfs, out);
    pack_string(TAG_CWD, spec->cwd, out);
    pack_string(TAG_CWD_OVERRIDE, spec->cwd_override, out);
    pack_string(TAG_SESSION, spec->session, out);
}

static void set_once(char **field, const char *text)
{
    if (!*field)
        *field = xstrdup(text);
}

static void unpack_string(struct job_spec *spec, char tag, const char *text)
{
    switch (tag) {
    case TAG_ARGV:
        strv_add(&spec->argv, text);
        break;
    case TAG_ENV:
        strv_add(&spec->env, text);
        break;
    case TAG_ENV_OVERRIDE:
        strv_add(&spec->env_overrides, text);
        break;
    case TAG_HOST_TMPFS:
        strv_add(&spec->host_tmpfs, text);
        break;
    case TAG_CWD:
        set_once(&spec->cwd, text);
        break;
    case TAG_CWD_OVERRIDE:
        set_once(&spec->cwd_override, text);
        break;
    case TAG_SESSION:
        set_once(&spec->session, text);
        break;
    default:
        /* A newer client may send tags that this version does not know. */
        break;
    }
}

bool job_spec_unpack(const char *data, size_t len, struct job_spec *spec)
{
    /* The final NUL keeps every string within the payload. */
    uint32_t settings_size;
    if (len <= sizeof(settings_size) || data[len - 1] != '\0')
        return false;

    memcpy(&settings_size, data, sizeof(settings_size));
    if (settings_size > len - sizeof(settings_size))
        return false;

    /* The settings of an older client are shorter, and those of a newer one longer. */
    autospec struct job_spec unpacked = {0};
    const char *settings = data + sizeof(settings_size);
    memcpy(&unpacked.settings, settings, MIN(settings_size, sizeof(unpacked.settings)));

    for (const char *at = settings + settings_size; at < data + len; at += strlen(at) + 1)
        unpack_string(&unpacked, at[0], at + 1);

    if (unpacked.argv.count == 0 || !unpacked.cwd)
        return false;

    *spec = unpacked;
    unpacked = (struct job_spec){0};
    return true;
}

void job_spec_free(struct job_spec *spec)
{
    strv_free(&spec->argv);
    strv_free(&spec->env);
    strv_free(&spec->env_overrides);
    strv_free(&spec->host_tmpfs);
    free(spec->cwd);
    free(spec->cwd_override);
    free(spec->session);
    redact_rules_free(&spec->output);
    *spec = (struct job_spec){0};
}
