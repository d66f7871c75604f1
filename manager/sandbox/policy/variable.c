#include "sandbox/policy/variable.h"

#include <string.h>

bool variable_is_valid_name(const char *name)
{
    size_t len = strspn(name, VARIABLE_CHARACTERS);
    return len > 0 && name[len] == '\0';
}

char *variable_name(const char *pair)
{
    return xstrndup(pair, strcspn(pair, "="));
}

const char *variable_value(const char *pair)
{
    const char *equals = strchr(pair, '=');
    return equals ? equals + 1 : "";
}
