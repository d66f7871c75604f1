/* box create: a box for a folder that exists, or a new workspace with its box. */
#include "cli/commands/commands.h"

#include "ops/boxes/create.h"

int cmd_create(struct cli *cli)
{
    struct create_request request = {
        .path = cli->words.items[0],
        .manifest = cli->flags[FLAG_MANIFEST],
        .from = cli->flags[FLAG_FROM],
        .from_box = cli->flags[FLAG_BOX],
        .force = cli->flags[FLAG_FORCE],
    };
    autorecord struct record record = {0};
    if (op_create(&cli->op, &request, &record, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_string(json, "id", record.id);
        json_set_string(json, "name", record_name(&record));
        json_set_string(json, "path", record.path);
        print_json(json);
    }
    return 0;
}
