/* The registry: one record per box, in $BOX_HOME/boxes/ID/record.json. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

enum {
    RECORD_VERSION = 1,
    ID_LENGTH = 16
};

struct record {
    char id[ID_LENGTH + 1];
    char *path;    /* the project; NULL only where `problem` is set */
    cJSON *json;   /* all of it, keys of later releases included */
    char *problem; /* why it cannot be used, or NULL */
    bool newer;    /* the problem is that a later release wrote it */
};

struct records {
    struct record *items;
    size_t count;
};

#define autorecord CLEANUP(record_free)
#define autorecords CLEANUP(records_free)

bool record_id_is_valid(const char *id);
NEVER_NULL const char *record_name(const struct record *record);
void record_free(struct record *record);
void records_free(struct records *records);

/* A path in the box's own folder of the registry; "" is that folder. */
NEVER_NULL char *registry_path(const struct places *places, const char *id, const char *name);

/* Fails with ENOENT if there is no such box. A damaged record loads, with its `problem` set. */
int registry_load(const struct places *places, const char *id, struct record *record,
                  struct error *err);
int registry_list(const struct places *places, struct records *records, struct error *err);

/* The box that `name` means: an id, a path, a folder name, or an unambiguous part of one. */
int registry_find(const struct places *places, const char *name, struct record *record,
                  struct error *err);

/* The box registered nearest at or above a folder, whatever has become of its .box. */
bool registry_find_above(const struct places *places, const char *folder, struct record *record);

/* The error for a failed write to the registry, from errno. */
int registry_fail(const struct places *places, struct error *err);

/* Takes the lock that writers hold, until the returned descriptor is closed. */
int registry_lock(const struct places *places, struct error *err);

/* With the lock held. registry_create makes a new id unless it is given one. */
int registry_create(const struct places *places, const char *id, const char *path,
                    struct record *record, struct error *err);
int registry_save(const struct places *places, const struct record *record, struct error *err);

/* Locks, and replaces the record's keys with those of `changes`; null removes one. */
int registry_update(const struct places *places, const char *id, const cJSON *changes,
                    struct error *err);

/* With the lock held: deletes the record and all that the registry keeps for the box. */
int registry_remove(const struct places *places, const char *id, struct error *err);
