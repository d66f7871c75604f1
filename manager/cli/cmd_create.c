/* box create: a box for a folder that exists, or a fresh workspace with its box. */
#include "cli/create.h"

#include "base/path.h"
#include "cli/workspace.h"
#include "project/manifest/access.h"
#include "sandbox/plan/layers.h"
#include "sandbox/policy/given.h"

/* The flags go over what a manifest says. */
static int make_box(struct cli *cli, const char *path, const struct policy *below,
                    struct record *record)
{
    autopolicy struct policy settings = {0};
    if (target_claim(cli, path, true, record) < 0)
        return -1;
    policy_extend(&settings, below);
    policy_extend(&settings, &cli->op.policy);
    return settings.count ? config_save(cli, record->id, &settings, NULL) : 0;
}

static int create_in_place(struct cli *cli, struct record *record)
{
    autofree char *path = places_folder(&cli->op.places, cli->words.items[0], &cli->err);
    if (!path)
        return -1;
    policy_anchor(&cli->op.policy, cli->op.places.cwd, path);
    return make_box(cli, path, &(struct policy){0}, record);
}

static char *new_path(struct cli *cli)
{
    const struct places *places = &cli->op.places;
    const char *given = cli->words.items[0];
    if (!*given || (!places->cwd && *given != '/'))
        return places_folder(places, given, &cli->err);
    autofree char *path = path_expand(given, places->home, places->cwd);
    char *real = path_resolve(path, NULL);
    if (!real)
        error_set(&cli->err, "the links in '%s' form a loop; name another folder", given);
    return real;
}

static int approve(struct cli *cli, const struct policy *callers, struct manifest *manifest)
{
    autostrv struct strv requests = {0};
    if (access_review(&cli->op.places, callers, manifest, &requests, &cli->err) < 0)
        return -1;
    if (!requests.count)
        return 0;
    say("%s asks for:", manifest->name);
    strv_each (request, &requests)
        say("  %s", request);
    int answer = cli->flags[FLAG_FORCE] ? 1 : ask("Allow this?");
    if (answer < 0)
        return fail(&cli->err, "there is no terminal to ask on; read the list, then add -f");
    return answer ? 0 : fail(&cli->err, "not allowed, so nothing was made");
}

static int build_workspace(struct cli *cli, const char *path, const struct policy *callers,
                           const struct manifest *manifest, struct record *record)
{
    struct error *err = &cli->err;
    autodraft struct draft draft = DRAFT_NONE;
    struct build build = {manifest, callers, &draft, create_run_unpack, cli};
    autostrv struct strv notices = {0};
    if (draft_begin(&cli->op.places, path, &draft, err) < 0 ||
        (cli->flags[FLAG_FROM] && create_seed(cli, &build, &notices) < 0) ||
        build_entries(&build, &notices, err) < 0 || draft_publish(&draft, err) < 0 ||
        build_set_folder_modes(manifest, path, err) < 0 ||
        make_box(cli, path, &manifest->policy, record) < 0)
        return -1;
    draft_confirm(&draft);
    say_all(&notices);
    return 0;
}

static int create_fresh(struct cli *cli, struct record *record)
{
    const char *file = cli->flags[FLAG_MANIFEST];
    automanifest struct manifest manifest;
    manifest_init(&manifest, NULL);
    autolayers struct layers callers = {0};
    autofree char *path = new_path(cli);
    if (!path || draft_check(&cli->op.places, path, &cli->err) < 0 ||
        (file && manifest_load(file, &manifest, &cli->err) < 0))
        return -1;
    policy_anchor(&cli->op.policy, cli->op.places.cwd, path);
    struct layers_input input = {&cli->op.places, NULL, NULL, &cli->op.policy};
    if (layers_load(&input, &callers, &cli->err) < 0 ||
        (file && approve(cli, &callers.policy, &manifest) < 0))
        return -1;
    return build_workspace(cli, path, &callers.policy, &manifest, record);
}

int cmd_create(struct cli *cli)
{
    autorecord struct record record = {0};
    bool is_fresh = cli->flags[FLAG_MANIFEST] || cli->flags[FLAG_FROM];
    if (cli->flags[FLAG_BOX] && !cli->flags[FLAG_FROM])
        return misuse(cli, "-b names the box whose snapshot --from takes; add --from, or drop -b");
    if (workspace_refuse_restore(cli) < 0 || given_refuse_saving(&cli->op.policy, &cli->err) < 0)
        return MISUSED;
    if ((is_fresh ? create_fresh : create_in_place)(cli, &record) < 0)
        return FAILED;
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_string(json, "id", record.id);
        json_set_string(json, "name", record_name(&record));
        json_set_string(json, "path", record.path);
        print_json(json);
    }
    return 0;
}
