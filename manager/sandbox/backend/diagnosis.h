/* What this machine offers a sandbox, and how to mend what it lacks. `box doctor` prints all of
 * it, and a failed start the part that is to blame. */
#pragma once

#include "base/error.h"

enum health {
    HEALTH_OK,
    HEALTH_WARNING,
    HEALTH_FAILED
};

struct finding {
    const char *topic;
    enum health health;
    char *text;
    char *fix; /* or NULL */
};

struct diagnosis {
    struct finding *items;
    size_t count;
};

#define autodiagnosis CLEANUP(diagnosis_free)

/* Adds a finding, whose text is the formatted one. `fix` is copied, and may be NULL. */
PRINTF(5, 6)
void diagnosis_add(struct diagnosis *diagnosis, const char *topic, enum health health,
                   const char *fix, const char *format, ...);

/* Adds the findings on the kernel, user namespaces, AppArmor, containers, Landlock and
 * cgroups. */
void diagnosis_check_host(struct diagnosis *diagnosis);

/* Adds to the error of a failed start what is wrong with the host, if anything is. */
void diagnosis_blame(struct error *err);

void diagnosis_free(struct diagnosis *diagnosis);
