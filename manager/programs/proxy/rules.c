/* What may be reached, and the questions to the user about the rest. One lock covers it all. */
#include "programs/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum {
    QUESTIONS_MAX = 32
};

enum answer {
    UNANSWERED,
    APPROVED,
    REJECTED
};

/* Connections to one place share a question. */
struct question {
    char id[9]; /* random, and never told to the box */
    struct endpoint about;
    int64_t asked, deadline;
    unsigned waiting; /* 0: this slot is free */
    enum answer answer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct host_list allowed, denied;
static int64_t ask_ms; /* 0: nobody is asked */
static char *allow_command;
static struct question questions[QUESTIONS_MAX];
static struct connection *connections;
static size_t connection_count;

static void unlock(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

#define LOCKED \
    CLEANUP(unlock) \
    pthread_mutex_t *held_ = (pthread_mutex_lock(&lock), &lock)

static int load_list(const cJSON *config, const char *key, struct host_list *list,
                     struct error *err)
{
    autostrv struct strv texts = {0};
    json_strings(config, key, &texts);
    strv_each (text, &texts)
        if (host_list_add(list, text, err) < 0)
            return -1;
    return 0;
}

int rules_load(const cJSON *config, struct error *err)
{
    ask_ms = json_int(config, "ask_ms", 0);
    allow_command = xstrdup(json_string(config, "allow_command", "box allow"));
    return load_list(config, "allow", &allowed, err) < 0 ? -1
                                                         : load_list(config, "deny", &denied, err);
}

static bool is_denied(const struct connection *connection)
{
    return host_list_find(&denied, &connection->to) ||
           (connection->dialled.is_address && host_list_names(&denied, &connection->dialled));
}

static void settle(struct question *question, enum answer answer, const char *how,
                   const cJSON *request)
{
    cJSON *event = proxy_event(&question->about);
    question->answer = answer;
    json_set_string(event, "id", question->id);
    json_set_string(event, "decision", answer == APPROVED ? "approved" : "rejected");
    json_set_string(event, "reason", how);
    json_set_string(event, "approver", json_string(request, "approver", NULL));
    json_set_string(event, "note", json_string(request, "note", NULL));
    proxy_report("decision", event);
    pthread_cond_broadcast(&changed);
}

static bool is_open(const struct question *question)
{
    return question->waiting && question->answer == UNANSWERED;
}

/* A new rule also answers the questions that it is about, and a denial ends what is under way. */
static int change(const char *pattern, bool allow, struct error *err)
{
    if (host_list_add(allow ? &allowed : &denied, pattern, err) < 0)
        return -1;
    cJSON *event = cJSON_CreateObject();
    json_set_string(event, "rule", allow ? "allow" : "deny");
    json_set_string(event, "pattern", pattern);
    proxy_report("rule", event);
    for (struct question *each = questions; each < questions + QUESTIONS_MAX; each++) {
        bool refused = host_list_find(&denied, &each->about);
        if (is_open(each) && (refused || host_list_find(&allowed, &each->about)))
            settle(each, refused ? REJECTED : APPROVED, "by a new rule", NULL);
    }
    for (const struct connection *each = connections; each && !allow; each = each->next) {
        if (each->is_admitted && is_denied(each)) {
            shutdown(each->client, SHUT_RDWR);
            shutdown(each->server, SHUT_RDWR);
        }
    }
    return 0;
}

int rules_change(const char *pattern, bool allow, struct error *err)
{
    LOCKED;
    if (allow)
        host_list_remove(&denied, pattern);
    return change(pattern, allow, err);
}

static cJSON *describe(const struct question *question)
{
    cJSON *json = proxy_event(&question->about);
    json_set_string(json, "id", question->id);
    json_set_int(json, "asked", question->asked);
    json_set_int(json, "expires", question->asked + (ask_ms + 999) / 1000);
    return json;
}

static struct question *join_question(const struct endpoint *about)
{
    struct question *spare = NULL;
    uint32_t random;
    for (struct question *each = questions; each < questions + QUESTIONS_MAX; each++) {
        if (is_open(each) && text_is(each->about.host, about->host) &&
            each->about.port == about->port) {
            each->waiting++;
            return each;
        }
        spare = each->waiting ? spare : each;
    }
    if (!spare || getrandom(&random, sizeof(random), 0) != sizeof(random))
        return NULL;
    *spare = (struct question){
        .about = *about, .asked = time(NULL), .deadline = io_clock_ms() + ask_ms, .waiting = 1};
    snprintf(spare->id, sizeof(spare->id), "%06" PRIx32, random >> 8);
    proxy_report("ask", describe(spare));
    return spare;
}

/* A question stays until its time is up, also if the client has given up: it will try again. */
static enum answer ask_user(const struct endpoint *about)
{
    struct question *question = join_question(about);
    if (!question)
        return UNANSWERED;
    struct timespec until = {question->deadline / 1000, question->deadline % 1000 * 1000000};
    while (question->answer == UNANSWERED)
        if (pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until) != 0 &&
            question->answer == UNANSWERED)
            settle(question, REJECTED, "no answer in time", NULL);
    question->waiting--;
    return question->answer;
}

static int refuse(struct error *err)
{
    err->code = EPERM;
    return -1;
}

int rules_admit(const struct endpoint *to, struct error *err)
{
    LOCKED;
    struct endpoint suggested = *to;
    if (to->port == 80 || to->port == 443)
        suggested.port = 0;
    const struct host_pattern *denial = host_list_find(&denied, to);
    autofree char *rule = denial ? host_pattern_print(denial) : NULL;
    bool listed = host_list_find(&allowed, to);
    enum answer answer = !rule && !listed && ask_ms ? ask_user(to) : UNANSWERED;
    const char *lack = !ask_ms              ? "on the allow list"
                       : answer == REJECTED ? "approved"
                                            : "asked about, as too many questions wait";
    if (rule)
        error_set(err, "%s is denied by the rule %s; the user can lift that with: %s '%s'",
                  endpoint_print(to).text, rule, allow_command, rule);
    else if (listed || answer == APPROVED)
        return 0;
    else
        error_set(err, "%s is not %s; the user can allow it with: %s %s", endpoint_print(to).text,
                  lack, allow_command, endpoint_print(&suggested).text);
    return refuse(err);
}

int rules_admit_address(const struct endpoint *to, const struct endpoint *address,
                        const char *special, struct error *err)
{
    LOCKED;
    if (host_list_names(&denied, address))
        error_set(err, "%s leads to %s, which is denied", to->host, address->host);
    else if (special && !host_list_names(&allowed, address))
        error_set(err, "%s leads to %s, %s address, which only a rule naming it allows: %s %s",
                  to->host, address->host, special, allow_command, endpoint_print(address).text);
    else
        return 0;
    return refuse(err);
}

int rules_confirm(struct connection *connection, struct error *err)
{
    LOCKED;
    connection->is_admitted = !is_denied(connection);
    if (connection->is_admitted)
        return 0;
    error_set(err, "%s has just been denied", endpoint_print(&connection->to).text);
    return refuse(err);
}

size_t rules_doors(const struct endpoint *name, struct endpoint *doors, size_t room)
{
    LOCKED;
    size_t count = 0;
    for (size_t i = 0; i < allowed.count && count < room; i++) {
        const struct host_pattern *rule = &allowed.items[i];
        struct endpoint door = name ? *name : rule->base;
        door.port = rule->base.port;
        if (door.port && (name ? host_pattern_matches(rule, &door) : door.is_address))
            doors[count++] = door;
    }
    return count;
}

cJSON *rules_questions(void)
{
    LOCKED;
    cJSON *list = cJSON_CreateArray();
    for (const struct question *each = questions; each < questions + QUESTIONS_MAX; each++)
        if (is_open(each))
            cJSON_AddItemToArray(list, describe(each));
    return list;
}

cJSON *rules_answer(const cJSON *request, struct error *err)
{
    const char *id = json_string(request, "id", ""), *scope = json_string(request, "scope", "once");
    bool allow = json_bool(request, "allow");
    LOCKED;
    for (struct question *each = questions; each < questions + QUESTIONS_MAX; each++) {
        if (!is_open(each) || !text_is(each->id, id))
            continue;
        settle(each, allow ? APPROVED : REJECTED, scope, request);
        if (!text_is(scope, "once") && change(endpoint_print(&each->about).text, allow, err) < 0)
            return NULL;
        return describe(each);
    }
    error_set(err, "no question has the id '%s'; it may have run out of time", id);
    return NULL;
}

bool rules_track(struct connection *connection)
{
    LOCKED;
    if (connection_count == CONNECTIONS_MAX)
        return false;
    connection_count++;
    connection->next = connections;
    connection->link = &connections;
    if (connections)
        connections->link = &connection->next;
    connections = connection;
    return true;
}

void rules_end_host_port(uint16_t port)
{
    LOCKED;
    for (const struct connection *each = connections; each; each = each->next)
        if (each->door == DOOR_HOST_PORT && each->to.port == port)
            shutdown(each->client, SHUT_RDWR);
}

void rules_forget(struct connection *connection)
{
    LOCKED;
    connection_count--;
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
}
