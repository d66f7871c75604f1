/* Secrets on their way to the proxy. Their values go nowhere else: not into the plan, the policy,
 * or the supervisor, unless that is to redact them. */
#include "session/client/network.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/net_options.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define INSIDE_ROOTS INSIDE_OWN "/roots.pem"
#define INSIDE_EXTRA_ROOTS INSIDE_OWN "/extra-roots.pem"
#define INSIDE_JAVA_ROOTS INSIDE_OWN "/roots.jks"
#define PEM_FIRST "-----BEGIN CERTIFICATE-----"
#define PEM_LAST "-----END CERTIFICATE-----"

enum {
    ROOTS_MAX = 8 << 20
};

char *network_add_secret(cJSON *config, const char *name, const char *value,
                         const struct strv *hosts, struct error *err)
{
    uint64_t random[2];
    if (given_check_value(name, value, err) < 0)
        return NULL;
    if (getrandom(random, sizeof(random), 0) != sizeof(random)) {
        error_set_errno(err, "cannot make a placeholder");
        return NULL;
    }
    char *placeholder = xformat("box_placeholder_%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    cJSON *secret = cJSON_CreateObject();
    json_set_string(secret, "placeholder", placeholder);
    json_set_string(secret, "value", value);
    json_set_strings(secret, "hosts", hosts);
    if (!json_get(config, "secrets"))
        cJSON_AddArrayToObject(config, "secrets");
    cJSON_AddItemToArray(json_get(config, "secrets"), secret);
    return placeholder;
}

/* Runs a program on the host and takes its output. With the user's environment, it also gets their
 * standard error, where a password manager may ask. */
static int capture(const char *path, char *const *argv, char *const *env, struct buf *out,
                   struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot run %s", path);
    autoclose int reader = ends[0], writer = ends[1];
    /* Not in the project, where a program may read settings that a box has written. */
    autoclose int here = open(".", O_PATH | O_CLOEXEC);
    if (chdir("/") < 0)
        /* cppcheck-suppress resourceLeak ; autoclose closes it */
        return fail_errno(err, "cannot run %s", path);
    pid_t pid = spawn_start(
        &(struct spawn){path, argv, env, (int[]){-1, writer, env ? STDERR_FILENO : -1}, 3, false},
        err);
    if ((here >= 0 && fchdir(here) < 0) || pid < 0)
        return pid < 0 ? -1 : fail_errno(err, "cannot return to the current folder");
    fd_close(&writer);
    int result = io_read_all(reader, SECRET_VALUE_MAX, out);
    fd_close(&reader);
    int status = spawn_wait(pid);
    if (result < 0)
        return fail(err, "%s printed over 16 KiB", path);
    return status == 0 ? 0 : fail(err, "%s exited with status %d", path, status);
}

static bool box_can_change(const struct plan *plan, const char *path)
{
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++)
        if (mount->kind == MOUNT_BIND && mount->writable && path_within(path, mount->source))
            return true;
    return false;
}

static int read_command(const struct layers_input *input, const struct plan *plan,
                        const cJSON *source, struct buf *value, struct error *err)
{
    autostrv struct strv argv = {0};
    json_strings(source, "command", &argv);
    const char *name = strv_argv(&argv)[0];
    autofree char *path = strchr(name, '/') ? path_expand(name, input->places->home,
                                                          input->project ? input->project : "/")
                                            : agent_search_path(name);
    autostrv struct strv route = {0};
    char *real = path && access(path, X_OK) == 0 ? path_resolve(path, &route) : NULL;
    if (!real)
        return fail(err, "there is no program %s; install it, or correct the command", name);
    strv_add_owned(&route, real);
    strv_each (step, &route)
        if ((input->project && path_within(step, input->project)) || box_can_change(plan, step))
            return fail(err, "%s lies where a box can change it; move it out", step);
    return capture(path, argv.items, environ, value, err);
}

static int read_value(const struct layers_input *input, const struct plan *plan,
                      const struct secret_rule *rule, struct buf *value, struct error *err)
{
    const char *file = json_string(rule->source, "file", NULL);
    const char *variable = json_string(rule->source, "env", rule->name), *text = getenv(variable);
    autofree char *path = file ? path_expand(file, input->places->home, "/") : NULL;
    if (path && file_read_trusted(path, SECRET_VALUE_MAX, value) < 0)
        return fail_errno(err, "cannot read %s", path);
    if (json_get(rule->source, "command")) {
        if (read_command(input, plan, rule->source, value, err) < 0)
            return -1;
    } else if (secret_rule_is_given(rule)) {
        if (!given_value(rule->name))
            return fail(err, "its value is missing; " GIVEN_ADVICE);
        buf_add_text(value, given_value(rule->name));
    } else if (!path && !(text && *text)) {
        return fail(err, "the variable %s is not set; export it first", variable);
    } else if (!path) {
        buf_add_text(value, text);
    }
    if (text_starts(buf_text(value), "\ufeff"))
        buf_drop(value, 3);
    while (value->len && strchr("\r\n", value->data[value->len - 1]))
        buf_truncate(value, value->len - 1);
    return value->len && strlen(value->data) == value->len ? 0
                                                           : fail(err, "it is empty, or not text");
}

/* The same value under another name must not slip in either. */
static void withhold(const struct secret_rule *rule, const char *value, struct plan *plan)
{
    for (char **pair = environ; *pair; pair++) {
        autofree char *name = xstrndup(*pair, strcspn(*pair, "="));
        bool holds_it = text_is(name, rule->name) ||
                        text_is(name, json_string(rule->source, "env", "")) ||
                        (value && strlen(value) >= 8 && strstr(*pair + strlen(name), value));
        if (holds_it && !strv_get(&plan->env, name))
            strv_add_unique(&plan->withheld, name);
    }
}

void network_withhold_secrets(const struct policy *policy, struct plan *plan)
{
    struct error unused;
    policy_each (each, policy, OPT_SECRETS) {
        autosecret struct secret_rule rule = {0};
        if (secret_rule_parse(each->value, &rule, &unused) == 0)
            withhold(&rule,
                     secret_rule_is_given(&rule)
                         ? given_value(rule.name)
                         : getenv(json_string(rule.source, "env", rule.name)),
                     plan);
    }
}

int network_read_secrets(const struct layers_input *input, const struct policy *policy,
                         struct plan *plan, cJSON *config, struct error *err)
{
    autojson cJSON *settled =
        policy_to_json(policy); /* where a later rule has replaced an earlier */
    const cJSON *secrets = json_get(settled, "secrets"), *member;
    cJSON_ArrayForEach (member, secrets) {
        autofree char *text = secret_rule_from_json(member, err);
        autosecret struct secret_rule rule = {0};
        autobuf struct buf value = {0};
        if (!text || secret_rule_parse(text, &rule, err) < 0 ||
            read_value(input, plan, &rule, &value, err) < 0)
            return fail_in(err, "the secret %s", member->string);
        autofree char *placeholder =
            network_add_secret(config, rule.name, value.data, &rule.hosts, err);
        if (!placeholder)
            return -1;
        strv_set(&plan->env, rule.name, placeholder);
        withhold(&rule, value.data, plan);
    }
    return 0;
}

static const char *system_roots(void)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (access(bundles[i], R_OK) == 0)
            return bundles[i];
    return NULL;
}

/* Only certificates: such a file may hold a private key too. */
static void add_certificates(const char *pem, struct buf *out)
{
    for (const char *end; (pem = strstr(pem, PEM_FIRST)) && (end = strstr(pem, PEM_LAST));
         pem = end) {
        buf_add(out, pem, (size_t)(end - pem));
        buf_add_text(out, PEM_LAST "\n");
    }
}

/* The proxy verifies with `files`, and the box has `bundle`. */
static void add_roots(const char *path, struct strv *files, struct buf *bundle)
{
    autofree char *real = path ? realpath(path, NULL) : NULL;
    autobuf struct buf pem = {0};
    if (!real || strv_has(files, real) || file_read_trusted(real, ROOTS_MAX, &pem) < 0)
        return;
    strv_add(files, real);
    add_certificates(buf_text(&pem), bundle);
}

static void add_number(struct buf *out, size_t number)
{
    buf_add(out, &(uint32_t){htonl((uint32_t)number)}, 4);
}

/* Java reads no PEM. A JKS file holds its count of entries; for each a tag, a name, a date, a type
 * and the bytes; and a digest that starts from the customary password. */
static void make_java_store(const char *pem, struct buf *store)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    autobuf struct buf entries = {0}, der = {0};
    struct sha1_ctx digest;
    size_t count = 0;
    for (const char *end;
         (pem = strstr(pem, PEM_FIRST)) && (end = strstr(pem += strlen(PEM_FIRST), PEM_LAST));
         pem = end) {
        struct base64_decode_ctx decoder;
        size_t len = (size_t)(end - pem);
        uint8_t *bytes = (uint8_t *)buf_reserve(&der, len);
        base64_decode_init(&decoder);
        if (!base64_decode_update(&decoder, &len, bytes, len, pem))
            continue;
        add_number(&entries, 2);
        buf_add(&entries, "\0\x08", 2);
        buf_printf(&entries, "%08zx", count++);
        buf_add(&entries, "\0\0\0\0\0\0\0\0\0\5X.509", 15);
        add_number(&entries, len);
        buf_add(&entries, bytes, len);
    }
    add_number(store, 0xfeedfeed);
    add_number(store, 2);
    add_number(store, count);
    buf_add(store, buf_text(&entries), entries.len);
    sha1_init(&digest);
    sha1_update(&digest, sizeof(salt) - 1, (const uint8_t *)salt);
    sha1_update(&digest, store->len, (const uint8_t *)store->data);
    sha1_digest(&digest, SHA1_DIGEST_SIZE, (uint8_t *)buf_reserve(store, SHA1_DIGEST_SIZE));
    buf_commit(store, SHA1_DIGEST_SIZE);
}

static void add_file(struct plan *plan, char *target, const struct buf *content)
{
    plan_add(plan,
             (struct mount){MOUNT_DATA, .source = content->data, .source_len = content->len,
                            .target = target, .why = "trust in the box's authority", .mode = 0644});
}

int network_add_authority(struct plan *plan, cJSON *config, struct error *err)
{
    static const char *const variables[] = {
        "SSL_CERT_FILE",     "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",  "DENO_CERT",          "PIP_CERT"};
    autofree char *program = spawn_program_path("box-proxy");
    autobuf struct buf authority = {0}, bundle = {0}, store = {0};
    autostrv struct strv files = {0}, folders = {0};
    if (!json_get(config, "secrets"))
        return 0;
    if (capture(program, (char *[]){program, "--authority", NULL}, NULL, &authority, err) < 0)
        return fail_in(err, "cannot make the box's certificate authority");
    add_certificates(buf_text(&authority), &bundle);
    add_roots(getenv("SSL_CERT_FILE"), &files, &bundle);
    add_roots(getenv("NODE_EXTRA_CA_CERTS"), &files, &bundle);
    /* Node has the usual roots built in, and would parse them again at each start. */
    add_file(plan, INSIDE_EXTRA_ROOTS, &bundle);
    add_roots(system_roots(), &files, &bundle);
    add_file(plan, INSIDE_ROOTS, &bundle);
    make_java_store(buf_text(&bundle), &store);
    add_file(plan, INSIDE_JAVA_ROOTS, &store);
    plan_sort(plan);

    const char *given = strv_get(&plan->env, "JAVA_TOOL_OPTIONS");
    autofree char *java = xformat("-Djavax.net.ssl.trustStore=" INSIDE_JAVA_ROOTS "%s%s",
                                  given ? " " : "", given ? given : "");
    strv_set(&plan->env, "JAVA_TOOL_OPTIONS", java);
    strv_set(&plan->env, "NODE_EXTRA_CA_CERTS", INSIDE_EXTRA_ROOTS);
    for (size_t i = 0; i < COUNT(variables); i++)
        strv_set(&plan->env, variables[i], INSIDE_ROOTS);

    strv_split(&folders, getenv("SSL_CERT_DIR") ? getenv("SSL_CERT_DIR") : "", ':');
    json_set_string(config, "authority", buf_text(&authority));
    json_set_strings(config, "root_files", &files);
    json_set_strings(config, "root_folders", &folders);
    return 0;
}
