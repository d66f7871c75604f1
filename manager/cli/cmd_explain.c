/* box explain: prints what a box can reach, or the verdict on one path. */
#include "cli/net.h"

#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/backend/backend.h"
#include "sandbox/plan/explain.h"
#include "sandbox/policy/environment.h"
#include "sandbox/policy/net_options.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void explain_line(const char *label, const char *text)
{
    autofree char *safe = text ? text_escape(text) : NULL;
    if (safe)
        printf("  %-9s %s\n", label, safe);
}

static int explain_one(struct cli *cli, const struct plan *plan, const char *given)
{
    autoverdict struct verdict verdict = {0};
    autofree char *joined =
        path_expand(given, cli->op.places.home, cli->op.places.cwd ? cli->op.places.cwd : "/");
    autofree char *path = path_clean(joined);
    plan->backend->explain_path(&cli->op.places, plan, path, &verdict);
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_string(json, "path", verdict.host);
        json_set_string(json, "inside", verdict.inside);
        json_set_bool(json, "readable", verdict.readable);
        json_set_bool(json, "writable", verdict.writable);
        json_set_string(json, "why", verdict.why);
        json_set_string(json, "change", verdict.change);
        print_json(json);
        return 0;
    }
    autofree char *safe = text_escape(verdict.host ? verdict.host : path);
    printf("%s: %s\n", safe,
           verdict.writable   ? "readable and writable"
           : verdict.readable ? "readable, not writable"
                              : "not readable, not writable");
    explain_line("inside:", verdict.inside);
    explain_line("because:", verdict.why);
    explain_line("change:", verdict.change);
    return 0;
}

/* NULL for a mount that is only plumbing, or one of the many entries of a folder. */
static const char *access_of(const struct plan *plan, const struct mount *mount)
{
    autofree char *parent = path_parent(mount->target);
    const struct mount *outer = plan_find(plan, parent);
    bool repeats = outer && text_is(outer->why, mount->why) && outer->writable == mount->writable &&
                   !text_is(mount->why, "base");
    bool second_name = plan->project && path_within(mount->target, plan->project) &&
                       !path_within(mount->target, INSIDE_WORK) &&
                       !text_is(mount->target, plan->project);
    if (mount->kind == MOUNT_DIR || mount->kind == MOUNT_LINK || plan_is_data(mount) || repeats ||
        second_name || (mount->optional && outer && text_is(outer->why, mount->why)) ||
        path_within(mount->target, INSIDE_INIT))
        return NULL;
    if (mount->kind == MOUNT_MASK_FILE || mount->kind == MOUNT_MASK_DIR)
        return "hidden";
    if (mount->kind == MOUNT_PROC || mount->kind == MOUNT_DEV ||
        (mount->kind == MOUNT_TMPFS && mount->writable))
        return "private";
    return mount->writable ? "read-write" : "read-only";
}

static cJSON *describe_files(const struct plan *plan)
{
    cJSON *files = cJSON_CreateArray();
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++) {
        const char *access = access_of(plan, mount);
        if (!access)
            continue;
        cJSON *file = cJSON_CreateObject();
        json_set_string(file, "inside", mount->target);
        json_set_string(file, "access", access);
        json_set_string(file, "host", mount->kind == MOUNT_BIND ? mount->source : NULL);
        json_set_string(file, "why", mount->why);
        cJSON_AddItemToArray(files, file);
    }
    return files;
}

static cJSON *describe_rules(const struct policy *policy)
{
    cJSON *rules = cJSON_CreateArray();
    for (int id = 0; id < OPT_COUNT; id++) {
        policy_each (rule, policy, id) {
            if (!option_is_list(id) && rule != policy_last(policy, id))
                continue;
            cJSON *entry = cJSON_CreateObject();
            json_set_string(entry, "key", option_table[id].key);
            json_set_string(entry, "value", rule->value);
            json_set_string(entry, "layer", rule->layer);
            cJSON_AddItemToArray(rules, entry);
        }
    }
    return rules;
}

static cJSON *describe(const struct layers *layers, const struct plan *plan)
{
    cJSON *json = cJSON_CreateObject();
    autostrv struct strv env = {0}, names = {0};
    const struct rule *net = policy_last(&layers->policy, OPT_ALLOW_NET);
    environment_build(&layers->policy, &plan->env, environ, &env);
    strv_each (pair, &env)
        strv_add_owned(&names, xstrndup(pair, strcspn(pair, "=")));
    strv_sort(&names);
    json_set_string(json, "project", plan->project);
    json_set_string(json, "agent", layers->agent.name);
    json_set_string(json, "network", plan->network ? "host" : plan->filtered ? "filtered" : "none");
    json_set_string(json, "network_layer", net ? net->layer : "base");
    json_set_int(json, "landlock_abi", plan->backend->uses_landlock ? landlock_abi() : 0);
    json_set_strings(json, "variables", &names);
    json_set(json, "files", describe_files(plan));
    json_set(json, "rules", describe_rules(&layers->policy));
    json_set(json, "untrusted", describe_rules(&layers->left_out));
    return json;
}

/* An agent's many key variables make one row. */
static void add_rule_rows(const cJSON *rules, const char *suffix, struct strv *cells)
{
    for (const cJSON *rule = rules->child, *next; rule; rule = next) {
        const char *key = json_string(rule, "key", ""), *layer = json_string(rule, "layer", "");
        unsigned more = 0;
        for (next = rule->next;
             text_starts(layer, "agent ") && text_is(json_string(next, "key", ""), key) &&
             text_is(json_string(next, "layer", ""), layer);
             next = next->next)
            more++;
        strv_add(cells, key);
        strv_add_owned(cells, more ? xformat("%s and %u more", json_string(rule, "value", ""), more)
                                   : xstrdup(json_string(rule, "value", "")));
        strv_add_owned(cells, xformat("%s%s", layer, suffix));
    }
}

static void print_all(const struct places *places, const cJSON *json)
{
    autostrv struct strv files = {0}, rules = {0}, names = {0};
    const cJSON *list = json_get(json, "files"), *file;
    strv_split(&files, "INSIDE ACCESS HOST RULE", ' ');
    cJSON_ArrayForEach (file, list) {
        const char *inside = json_string(file, "inside", ""),
                   *host = json_string(file, "host", "-");
        strv_add(&files, inside);
        strv_add(&files, json_string(file, "access", ""));
        strv_add_owned(&files, text_is(host, inside) ? xstrdup("same")
                                                     : path_abbreviate(host, places->home));
        strv_add(&files, json_string(file, "why", ""));
    }
    if (files.count > 4) /* no_sandbox has none */
        print_table(&files, 4);
    strv_split(&rules, "KEY VALUE LAYER", ' ');
    add_rule_rows(json_get(json, "rules"), "", &rules);
    add_rule_rows(json_get(json, "untrusted"), ": left out until `box trust`", &rules);
    putchar('\n');
    print_table(&rules, 3);
    json_strings(json, "variables", &names);
    autofree char *joined = strv_join(&names, " "), *variables = text_escape(joined);
    printf("\nNetwork: %s (%s)\nVariables: %s\n",
           text_is(json_string(json, "network", ""), "host") ? "the host's"
                                                             : json_string(json, "network", ""),
           json_string(json, "network_layer", ""), variables);
    int abi = (int)json_int(json, "landlock_abi", 0);
    autofree char *level = abi > 0 ? xformat("ABI %d", abi) : xstrdup("none");
    const char *gap = landlock_gap(abi);
    printf("Landlock: %s%s%s\n", level, gap ? ", so " : "", gap ? gap : "");
}

/* A running box has the options that it was started with, whatever the files say by now. */
static int add_running_rules(struct cli *cli, const struct record *record,
                             struct layers_input *input, struct policy *flags,
                             struct policy *running)
{
    autoclient struct client client = CLIENT_NONE;
    autolayers struct layers now = {0};
    if (cli->op.policy.count || !record->json ||
        client_connect(&cli->op.places, record->id, &client, &cli->err) < 0)
        return 0;
    if (layers_load(input, &now, &cli->err) < 0)
        return -1;
    policy_extend(running, &client.box->policy);
    for (size_t i = 0; i < running->count; i++)
        if (!policy_has(&now.policy, running->rules[i].option, running->rules[i].value))
            policy_add_rule(flags, &running->rules[i]);
    for (const struct rule *rule = now.policy.rules; rule < now.policy.rules + now.policy.count;
         rule++) {
        bool counts =
            option_is_list(rule->option) || rule == policy_last(&now.policy, rule->option);
        autofree char *flag =
            counts && !policy_has(running, rule->option, rule->value) ? policy_flag(rule) : NULL;
        if (flag)
            say("the running box does not have %s (%s) until its next start", flag, rule->layer);
    }
    input->flags = flags;
    return 0;
}

/* Leaves out what is saved but does not hold in this run. */
static void keep_running_rules(const struct policy *all, const struct policy *running,
                               struct policy *kept)
{
    for (const struct rule *rule = all->rules; rule < all->rules + all->count; rule++) {
        /* A box whose last word is --net does not tell of the hosts listed before it. */
        bool untold = rule->option == OPT_ALLOW_NET && !net_is_switch(rule->value) &&
                      !text_is(rule->layer, "saved settings") &&
                      policy_is_on(running, OPT_ALLOW_NET);
        if (!running->count || untold || policy_has(running, rule->option, rule->value))
            policy_add_rule(kept, rule);
    }
}

static bool names_a_path(const char *word)
{
    struct stat info;
    return strchr("/.~", word[0]) || lstat(word, &info) == 0 ||
           (strchr(word, '/') && !strstr(word, "://"));
}

int cmd_explain(struct cli *cli)
{
    autorecord struct record record = {0};
    autolayers struct layers layers = {0};
    autopolicy struct policy flags = {0}, running = {0}, kept = {0};
    autoplan struct plan plan = {0};
    if (preview_record(cli, &record) < 0)
        return FAILED;
    policy_anchor(&cli->op.policy, cli->op.places.cwd, record.path);
    struct layers_input input = {&cli->op.places, record.path, &record, &cli->op.policy};
    if (add_running_rules(cli, &record, &input, &flags, &running) < 0 ||
        layers_load(&input, &layers, &cli->err) < 0 ||
        backend_make_plan(&input, &layers, &plan, &cli->err) < 0)
        return FAILED;
    say_all(&plan.notices);
    if (cli->words.count && names_a_path(cli->words.items[0]))
        return explain_one(cli, &plan, cli->words.items[0]);
    if (cli->words.count) {
        keep_running_rules(&layers.policy, &running, &kept);
        return explain_host(cli, &kept, &layers.agent, &plan, cli->words.items[0]);
    }
    autojson cJSON *json = describe(&layers, &plan);
    if (cli->flags[FLAG_JSON])
        print_json(json);
    else
        print_all(&cli->op.places, json);
    return 0;
}
