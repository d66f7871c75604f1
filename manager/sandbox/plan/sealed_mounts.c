/* The view of a sealed box: state of its own, and no sight of the host's files that hold keys. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "sandbox/agent/sealed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHY "sealed: it may hold an agent's key"

enum {
    ENTRIES_MAX = 1 << 20,
    SEARCHED_MAX = 1 << 20
};

static void hide(struct builder *builder, const char *path)
{
    bool may_exist = access(path, F_OK) == 0 || errno == EACCES;
    autofree char *real = may_exist ? path_resolve(path, &builder->secrets.links) : NULL;
    if (!real || strv_has(&builder->denied, real))
        return;
    strv_add(&builder->denied, real);
    covers_add(builder, (struct cover){COVER_HIDE, real, WHY, .absolute = true});
}

static void hide_in(struct builder *builder, const char *folder, const char *name)
{
    autofree char *path = folder ? path_join(folder, name) : NULL;
    if (path)
        hide(builder, path);
}

static void hide_agent(struct builder *builder, const struct agent *agent)
{
    autofree char *folder = agent_host_folder(agent, builder->places),
                  *login = agent_host_login(agent, builder->places);
    autostrv struct strv settings = {0}, logins = {0};
    json_strings(agent->json, "seed_private", &settings);
    json_strings(json_get(agent->json, "sealed"), "hide", &settings);
    json_strings(json_get(agent->json, "login"), "files", &logins);
    const cJSON *history = json_get(agent->json, "history"), *entry;
    cJSON_ArrayForEach (entry, history)
        strv_add(&settings, entry->string);
    strv_each (name, &settings) {
        const cJSON *edit = json_get(json_get(agent->json, "edit"), name);
        autofree char *other = agent_host_path(edit, "from", builder->places);
        if (other)
            hide(builder, other);
        hide_in(builder, folder, name);
        hide_in(builder, login, name);
    }
    strv_each (name, &logins)
        hide_in(builder, login, name);
}

/* A box can close or fill what is to be searched, and open it at the next start. */
static void hide_unsearched(struct builder *builder, const char *path)
{
    if (errno != EACCES && errno != EFBIG)
        return;
    strv_add_owned(&builder->plan->notices,
                   xformat("sealed: %s is hidden, as it %s", path,
                           errno == EFBIG ? "is too large to search for keys"
                                          : "cannot be searched for keys; `chmod u+r` opens it"));
    hide(builder, path);
}

/* Hides the files of a folder that start with `prefix` and have a known key in them. */
static void hide_copies(struct builder *builder, const struct seal *seal, const char *folder,
                        const char *prefix)
{
    if (!folder || !seal->values.count)
        return;
    /* A link in the project must not have the host read wherever it leads. */
    bool in_project = text_is(folder, builder->project);
    autostrv struct strv names = {0};
    autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if ((dir < 0 || dir_list(dir, ENTRIES_MAX, &names) < 0) && in_project)
        hide_unsearched(builder, folder);
    strv_each (name, &names) {
        if (!text_starts(name, prefix))
            continue;
        autofree char *path = path_join(folder, name);
        autobuf struct buf text = {0};
        if ((in_project ? file_read(dir, name, SEARCHED_MAX, &text)
                        : file_read_trusted(path, SEARCHED_MAX, &text)) < 0) {
            if (in_project)
                hide_unsearched(builder, path);
        } else if (sealed_holds_key(seal, buf_text(&text), text.len)) {
            hide(builder, path);
            if (in_project)
                strv_add_owned(&builder->plan->notices,
                               xformat("sealed: %s is hidden, as it holds a key", path));
        }
    }
}

static void hide_keys(struct builder *builder, const struct seal *seal)
{
    static const char *const shells[] = {"{config}/fish", "{config}/fish/conf.d", "{config}/zsh",
                                         "{config}/environment.d", "~/.bashrc.d"};
    const struct places *places = builder->places;
    autostrv struct strv names = {0}, folders = {0};
    agent_names(places, &names);
    strv_each (name, &names) {
        autoagent struct agent agent = {0};
        struct error unused;
        if (agent_load(places, name, &agent, &unused) < 0)
            continue;
        hide_agent(builder, &agent);
        autofree char *folder = agent_host_folder(&agent, places);
        if (folder)
            strv_add(&folders, folder);
    }
    hide_in(builder, places->state, "logins");
    hide_in(builder, places->state, "boxes");
    hide_in(builder, places->state, PLACES_TENANTS);
    for (size_t i = 0; i < COUNT(shells); i++)
        builtin_expand(shells[i], places->home, &folders);
    strv_each (folder, &folders)
        hide_copies(builder, seal, folder, "");
    hide_copies(builder, seal, places->home, ".");
    hide_copies(builder, seal, builder->project, ".env");
}

void sealed_mounts_add(struct builder *builder, const struct agent *agent, struct strv *hosts)
{
    static const char *const fresh[] = {INSIDE_LOGIN, INSIDE_SEALED};
    struct plan *plan = builder->plan;
    struct mount *home = plan_find(plan, INSIDE_HOME);
    if (builder->record) {
        free(home->source);
        home->source = registry_path(builder->places, builder->record->id, SEALED_STATE "/home");
        home->source_len = strlen(home->source);
    }
    for (size_t i = 0; i < COUNT(fresh); i++)
        plan_add(plan, (struct mount){MOUNT_TMPFS, .target = (char *)fresh[i], .why = "sealed",
                                      .mode = 0700, .writable = true});
    autoseal struct seal seal = {builder->places, builder->policy, agent,
                                 .projects = &builder->projects};
    sealed_survey(&seal);
    hide_keys(builder, &seal);
    strv_extend(hosts, &seal.hosts);
}

bool sealed_is_planned(const struct plan *plan)
{
    const struct mount *mount = plan_find(plan, INSIDE_SEALED);
    return mount && text_is(mount->target, INSIDE_SEALED);
}
