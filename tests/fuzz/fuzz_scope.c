/* A stored scope, then a newline and a path to hold against it. */
#include "project/snapshot/scope.h"

#include "base/path.h"
#include "project/store/catalog.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    const char *end = strchr(text, '\n');
    struct error err;
    autojson cJSON *json = end ? json_parse(text, (size_t)(end - text), &err) : NULL;
    autoscope struct scope scope = {0}, again = {0};
    if (!json || scope_from_json(json, &scope, &err) < 0 || !catalog_path_is_valid(end + 1))
        return 0;
    autojson cJSON *stored = scope_to_json(&scope);
    bool covered = scope_covers(&scope, end + 1, true);
    assert(scope_from_json(stored, &again, &err) == 0);
    assert(scope_covers(&again, end + 1, true) == covered);
    assert(!covered || strcmp(path_name(end + 1), ".box") != 0);
    return 0;
}
