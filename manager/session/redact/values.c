#include "session/redact/values.h"

#include <stdlib.h>

/* Stands for the first `depth` bytes of some value. Node 0 is the root, and also means none. */
struct node {
    uint32_t child, sibling;
    uint32_t fallback; /* the longest proper suffix that is a node too */
    uint32_t depth;
    uint32_t found; /* the length of the longest value that ends here */
    uint8_t byte;
};

struct values {
    struct node *nodes;
    uint32_t count;
    uint32_t first[256];
    bool starts[PAIRS];
};

static uint32_t child_of(const struct values *values, uint32_t node, uint8_t byte)
{
    if (!node)
        return values->first[byte];
    uint32_t child = values->nodes[node].child;
    while (child && values->nodes[child].byte != byte)
        child = values->nodes[child].sibling;
    return child;
}

static uint32_t step(const struct values *values, uint32_t node, uint8_t byte)
{
    uint32_t next;
    while (!(next = child_of(values, node, byte)) && node)
        node = values->nodes[node].fallback;
    return next;
}

static void insert(struct values *values, const uint8_t *value)
{
    uint32_t node = 0;
    if (!value[0] || !value[1])
        return;
    values->starts[pair_at(value)] = true;
    for (; *value; value++) {
        struct node *parent = &values->nodes[node];
        uint32_t next = child_of(values, node, *value);
        if (!next) {
            next = values->count++;
            values->nodes[next] =
                (struct node){.sibling = parent->child, .depth = parent->depth + 1, .byte = *value};
            parent->child = next;
            if (!node)
                values->first[*value] = next;
        }
        node = next;
    }
    values->nodes[node].found = values->nodes[node].depth;
}

/* Breadth first, as a node's fallback comes from those of shorter ones. */
static void link_fallbacks(struct values *values)
{
    struct node *nodes = values->nodes;
    autofree uint32_t *queue = xalloc(values->count * sizeof(*queue));
    for (uint32_t done = 0, queued = 1; done < queued; done++) {
        uint32_t parent = queue[done];
        for (uint32_t at = nodes[parent].child; at; at = nodes[at].sibling) {
            nodes[at].fallback = parent ? step(values, nodes[parent].fallback, nodes[at].byte) : 0;
            if (!nodes[at].found)
                nodes[at].found = nodes[nodes[at].fallback].found;
            queue[queued++] = at;
        }
    }
}

struct values *values_new(const struct strv *list)
{
    struct values *values = xalloc(sizeof(*values));
    size_t total = 1;
    strv_each (value, list)
        total += strlen(value);
    values->nodes = xalloc(total * sizeof(struct node));
    values->count = 1;
    strv_each (value, list)
        insert(values, (const uint8_t *)value);
    link_fallbacks(values);
    return values;
}

void values_free(struct values *values)
{
    if (values)
        free(values->nodes);
    free(values);
}

/* A value that overlaps itself ends at every byte, and must not be marked whole each time. */
static void mark(struct values_scan *scan, struct window *window, int64_t from, int64_t to)
{
    bool continues = from >= scan->marked_from && from <= scan->marked_to;
    window_mark(window, continues ? scan->marked_to : from, to);
    scan->marked_from = continues ? scan->marked_from : from;
    scan->marked_to = to;
}

/* The first place where a value may start, or else the last byte. */
static const uint8_t *next_start(const struct values *values, const uint8_t *at, const uint8_t *end)
{
    const bool *starts = values->starts;
    while (end - at > 4 && !(starts[pair_at(at)] + starts[pair_at(at + 1)] +
                             starts[pair_at(at + 2)] + starts[pair_at(at + 3)]))
        at += 4;
    while (at + 1 < end && !starts[pair_at(at)])
        at++;
    return at;
}

int64_t values_scan(const struct values *values, struct values_scan *scan, struct window *window)
{
    const uint8_t *at = window_at(window, scan->at), *end = window_at(window, window->end);
    uint32_t node = scan->node;
    while (at < end) {
        if (!node)
            at = next_start(values, at, end);
        node = step(values, node, *at++);
        int64_t place = window->end - (end - at);
        if (values->nodes[node].found)
            mark(scan, window, place - values->nodes[node].found, place);
    }
    scan->at = window->end;
    scan->node = node;
    return window->end - values->nodes[node].depth;
}
