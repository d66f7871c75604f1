#include "session/redact/values.h"

#include <stdlib.h>

/* The root is nobody's child or sibling, so its index can also stand for no node. */
enum {
    ROOT = 0,
    NO_NODE = 0
};

/* A node of the trie. It stands for the first `depth` bytes of one value or more. */
struct node {
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t fallback; /* the node for the longest proper suffix of those bytes that has one */
    uint32_t depth;
    uint32_t match_len; /* the length of the longest value that ends here, or 0 */
    uint8_t byte;       /* the last of those bytes */
};

struct values {
    struct node *nodes;
    uint32_t node_count;
    uint32_t root_children[BYTE_VALUES];
    uint8_t starts_value[PAIR_VALUES]; /* 1 for the first two bytes of each value */
};

static uint32_t find_child(const struct values *values, uint32_t node, uint8_t byte)
{
    if (node == ROOT)
        return values->root_children[byte];

    uint32_t child = values->nodes[node].first_child;
    while (child != NO_NODE && values->nodes[child].byte != byte)
        child = values->nodes[child].next_sibling;
    return child;
}

/* The automaton's state after one more byte. */
static inline uint32_t next_state(const struct values *values, uint32_t node, uint8_t byte)
{
    for (;;) {
        uint32_t child = find_child(values, node, byte);
        if (child != NO_NODE || node == ROOT)
            return child;
        node = values->nodes[node].fallback;
    }
}

/* Building the automaton */

static uint32_t add_child(struct values *values, uint32_t parent, uint8_t byte)
{
    uint32_t child = values->node_count++;

    values->nodes[child] = (struct node){
        .next_sibling = values->nodes[parent].first_child,
        .depth = values->nodes[parent].depth + 1,
        .byte = byte,
    };
    values->nodes[parent].first_child = child;

    if (parent == ROOT)
        values->root_children[byte] = child;
    return child;
}

static void add_value(struct values *values, const uint8_t *value)
{
    if (value[0] == '\0' || value[1] == '\0')
        return;
    values->starts_value[pair_at(value)] = 1;

    uint32_t node = ROOT;
    for (; *value; value++) {
        uint32_t child = find_child(values, node, *value);
        if (child == NO_NODE)
            child = add_child(values, node, *value);
        node = child;
    }

    values->nodes[node].match_len = values->nodes[node].depth;
}

/* This goes breadth first, because a node's fallback comes from those of shallower nodes. */
static void link_fallbacks(struct values *values)
{
    struct node *nodes = values->nodes;
    autofree uint32_t *queue = xalloc(values->node_count * sizeof(*queue));
    uint32_t queued = 0;

    queue[queued++] = ROOT;
    for (uint32_t done = 0; done < queued; done++) {
        uint32_t parent = queue[done];
        uint32_t index = nodes[parent].first_child;

        while (index != NO_NODE) {
            struct node *child = &nodes[index];

            if (parent != ROOT)
                child->fallback = next_state(values, nodes[parent].fallback, child->byte);

            /* A shorter value may end inside a longer one. */
            if (child->match_len == 0)
                child->match_len = nodes[child->fallback].match_len;

            queue[queued++] = index;
            index = child->next_sibling;
        }
    }
}

struct values *values_new(const struct strv *list)
{
    /* There is the root, and at most one node for each byte. */
    size_t nodes_max = 1;
    strv_each (value, list)
        nodes_max += strlen(value);

    struct values *values = xalloc(sizeof(*values));
    values->nodes = xalloc(nodes_max * sizeof(struct node));
    values->node_count = 1;

    strv_each (value, list)
        add_value(values, (const uint8_t *)value);
    link_fallbacks(values);
    return values;
}

void values_free(struct values *values)
{
    if (!values)
        return;

    free(values->nodes);
    free(values);
}

/* Scanning */

/* A value that overlaps itself, such as "aaaa", ends at every byte of a run. Marking only the new
 * part keeps the time linear. */
static void mark_match(struct values_scan *scan, struct window *window, int64_t from, int64_t to)
{
    bool continues_last = from >= scan->marked_from && from <= scan->marked_to;

    if (continues_last) {
        window_mark(window, scan->marked_to, to);
    } else {
        window_mark(window, from, to);
        scan->marked_from = from;
    }
    scan->marked_to = to;
}

/* Returns the first byte at which a value may start, or else the last byte. */
static const uint8_t *skip_to_start(const struct values *values, const uint8_t *at,
                                    const uint8_t *end)
{
    const uint8_t *starts = values->starts_value;

    /* This is the hot loop. It tests four positions with one branch. */
    while (end - at > 4) {
        int hits = starts[pair_at(at)] + starts[pair_at(at + 1)] + starts[pair_at(at + 2)] +
                   starts[pair_at(at + 3)];
        if (hits > 0)
            break;
        at += 4;
    }

    while (at + 1 < end && !starts[pair_at(at)])
        at++;
    return at;
}

int64_t values_scan(const struct values *values, struct values_scan *scan, struct window *window)
{
    const uint8_t *at = window_at(window, scan->at);
    const uint8_t *end = window_at(window, window->end);
    uint32_t node = scan->node;

    while (at < end) {
        if (node == ROOT)
            at = skip_to_start(values, at, end);

        node = next_state(values, node, *at);
        at++;

        uint32_t match_len = values->nodes[node].match_len;
        if (match_len > 0) {
            int64_t match_end = window->end - (end - at);
            mark_match(scan, window, match_end - match_len, match_end);
        }
    }

    scan->at = window->end;
    scan->node = node;

    /* The bytes that the state stands for may be the start of a value. */
    return window->end - values->nodes[node].depth;
}
