#include "programs/supervisor/box_record.h"

#include "registry/registry.h"

void box_record_update(const struct supervisor *supervisor, const cJSON *changes)
{
    struct error ignored;
    registry_update(&supervisor->places, supervisor->box.id, changes, &ignored);
}

void box_record_set(const struct supervisor *supervisor, const char *key, cJSON *value)
{
    autojson cJSON *changes = cJSON_CreateObject();

    json_set(changes, key, value);
    box_record_update(supervisor, changes);
}
