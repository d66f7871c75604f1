/* The hash table that finds a store's items by their digest. It is never more than half full. */
#include "project/store/store_internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
    SLOT_BITS_MIN = 8,
    KEY_BITS = 64,
};

/* 2^64 divided by the golden ratio: a good multiplier, for when the kernel has no randomness. */
#define FALLBACK_SALT UINT64_C(0x9e3779b97f4a7c15)

/* Returns the slot that refers to this digest, or else the free slot where it belongs. */
static uint32_t *find_slot(const struct item_table *table, const struct digest *digest)
{
    /* Multiply-shift hashing. The random salt keeps a box from making files that all collide. */
    uint64_t key;
    memcpy(&key, digest->bytes, sizeof(key));
    size_t position = (key * table->salt) >> (KEY_BITS - table->slot_bits);
    size_t mask = ((size_t)1 << table->slot_bits) - 1;

    for (;;) {
        uint32_t *slot = &table->slots[position];
        if (*slot == 0 || digest_equal(&table->items[*slot - 1].digest, digest))
            return slot;
        position = (position + 1) & mask;
    }
}

struct store_item *item_table_find(const struct item_table *table, const struct digest *digest)
{
    if (!table->slots)
        return NULL;

    uint32_t slot = *find_slot(table, digest);
    if (slot == 0)
        return NULL;
    return &table->items[slot - 1];
}

static uint64_t random_salt(void)
{
    uint64_t salt = 0;
    if (getrandom(&salt, sizeof(salt), GRND_NONBLOCK) < 0)
        salt = FALLBACK_SALT;

    /* The multiplier must be odd, or it would discard bits of the key. */
    return salt | 1;
}

/* Returns how many items a table with 2^slot_bits slots may hold. */
static size_t capacity_for(unsigned slot_bits)
{
    return (size_t)1 << (slot_bits - 1);
}

void item_table_reserve(struct item_table *table, size_t more)
{
    size_t needed = table->count + more;
    if (needed <= table->capacity)
        return;

    if (table->salt == 0)
        table->salt = random_salt();

    table->slot_bits = SLOT_BITS_MIN;
    while (capacity_for(table->slot_bits) < needed)
        table->slot_bits++;
    table->capacity = capacity_for(table->slot_bits);
    table->items = xresize(table->items, table->capacity, sizeof(struct store_item));

    /* Rehash. */
    free(table->slots);
    table->slots = xalloc(sizeof(uint32_t) << table->slot_bits);
    for (size_t i = 0; i < table->count; i++) {
        uint32_t *slot = find_slot(table, &table->items[i].digest);
        *slot = (uint32_t)i + 1;
    }
}

void item_table_set(struct item_table *table, const struct store_item *item)
{
    item_table_reserve(table, 1);

    uint32_t *slot = find_slot(table, &item->digest);
    if (*slot == 0) {
        table->count++;
        *slot = (uint32_t)table->count;
    }
    table->items[*slot - 1] = *item;
}

void item_table_free(struct item_table *table)
{
    free(table->items);
    free(table->slots);
    *table = (struct item_table){0};
}
