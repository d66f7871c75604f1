#include "ops/jobs/send.h"

#include "base/text.h"
#include "ops/guarded_call.h"
#include "ops/lookup.h"

#include <string.h>
#include <unistd.h>

enum {
    PAUSE_BEFORE_ENTER_US = 100 * 1000
};

/* Text that is typed to a shell is as good as a command, so the guards see all of it. */
static int check_with_guards(struct op_context *op, const struct record *record,
                             const struct send_request *request, struct error *err)
{
    autojson cJSON *arguments = cJSON_CreateObject();
    if (request->to_job)
        json_set_int(arguments, "job", request->job);
    if (request->close_input)
        json_set_bool(arguments, "eof", true);
    json_set_bytes(arguments, "input", buf_text(request->text), request->text->len);

    struct guard_call call = {
        .box = op_layers_input(op, record->path, record),
        .tool = "send",
        .arguments = arguments,
    };
    return op_check_call(op, call, err);
}

/* Returns the fields of MSG_SEND that say who gets the bytes. */
static cJSON *new_message(const struct send_request *request)
{
    cJSON *message = cJSON_CreateObject();
    if (request->to_job)
        json_set_int(message, "job", request->job);
    return message;
}

static int send_bytes(struct client *client, cJSON *message, const char *bytes, size_t len,
                      struct error *err)
{
    autobuf struct buf encoded = {0};
    text_base64(bytes, len, &encoded);
    json_set_string(message, "base64", buf_text(&encoded));

    if (!client_ask(client, MSG_SEND, message, CLIENT_PATIENCE_MS, err))
        return -1;
    return 0;
}

static int send_text(struct client *client, const struct send_request *request, struct error *err)
{
    const struct buf *text = request->text;
    autojson cJSON *message = new_message(request);

    /* As a paste, several lines make one prompt and not one each. */
    bool has_several_lines = memchr(text->data, '\n', text->len) != NULL;
    json_set_bool(message, "paste", has_several_lines);

    return send_bytes(client, message, text->data, text->len, err);
}

/* Sends what follows the text: Enter, the end of the input, both or neither. */
static int send_ending(struct client *client, const struct send_request *request, struct error *err)
{
    autojson cJSON *message = new_message(request);
    json_set_bool(message, "paste", false);
    json_set_bool(message, "close", request->close_input);

    const char *enter = "";
    if (request->press_enter)
        enter = request->to_job ? "\n" : "\r";
    return send_bytes(client, message, enter, strlen(enter), err);
}

int op_send(struct op_context *op, const struct send_request *request, struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, request->box, &record, err) < 0)
        return -1;

    autoclient struct client client = CLIENT_NONE;
    if (lookup_connect(op, &record, &client, err) < 0)
        return -1;
    if (check_with_guards(op, &record, request, err) < 0)
        return -1;

    if (request->text->len > 0) {
        if (send_text(&client, request, err) < 0)
            return -1;

        /* Agents take an Enter that arrives together with text for a part of that text. */
        if (request->press_enter && !request->to_job)
            usleep(PAUSE_BEFORE_ENTER_US);
    }

    return send_ending(&client, request, err);
}
