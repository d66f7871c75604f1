/* box doctor: prints what this machine and the configuration lack, with the fixes. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/boxes/doctor.h"

#include <stdio.h>
#include <stdlib.h>

#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define RED "\033[31m"
#define DEFAULT_COLOR "\033[m"

enum {
    STATUS_WIDTH = 8,
    TOPIC_WIDTH = 16
};

static const struct {
    const char *name;
    const char *color;
} statuses[] = {
    [HEALTH_OK] = {"ok", GREEN},
    [HEALTH_WARNING] = {"warning", YELLOW},
    [HEALTH_FAILED] = {"failed", RED},
};

static void print_as_json(const struct diagnosis *diagnosis)
{
    autojson cJSON *list = cJSON_CreateArray();

    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *finding = &diagnosis->items[i];
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "check", finding->topic);
        json_set_string(entry, "status", statuses[finding->health].name);
        json_set_string(entry, "detail", finding->text);
        json_set_string(entry, "fix", finding->fix);
        cJSON_AddItemToArray(list, entry);
    }

    print_json(list);
}

static void print_finding(const struct finding *finding)
{
    const char *status = statuses[finding->health].name;
    if (wants_color())
        printf("%s%-*s" DEFAULT_COLOR, statuses[finding->health].color, STATUS_WIDTH, status);
    else
        printf("%-*s", STATUS_WIDTH, status);

    autofree char *text = text_escape(finding->text);
    printf(" %-*s %s\n", TOPIC_WIDTH, finding->topic, text);

    if (!finding->fix || !*finding->fix)
        return;

    /* The fix goes below the text. Where all is well, it is about something optional. */
    const char *label = finding->health == HEALTH_OK ? "to add it" : "fix";
    autofree char *fix = text_escape(finding->fix);
    printf("%*s %*s %s: %s\n", STATUS_WIDTH, "", TOPIC_WIDTH, "", label, fix);
}

static bool has_failure(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        if (diagnosis->items[i].health == HEALTH_FAILED)
            return true;
    }
    return false;
}

int cmd_doctor(struct cli *cli)
{
    autodiagnosis struct diagnosis diagnosis = {0};
    op_doctor(&cli->op, &diagnosis);

    if (cli->flags[FLAG_JSON]) {
        print_as_json(&diagnosis);
    } else {
        for (size_t i = 0; i < diagnosis.count; i++)
            print_finding(&diagnosis.items[i]);
    }

    return has_failure(&diagnosis) ? EXIT_FAILURE : EXIT_SUCCESS;
}
