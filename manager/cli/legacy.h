#pragma once
#include "cli/job_output.h"
#include "session/client/foreground.h"
enum {
    FAILED = -1,
    MISUSED = -2
};
#define misuse(cli, ...) fail_usage(&(cli)->err, __VA_ARGS__)
struct cli;
int say_news(const struct cli *cli, const char *id, int status);
int preview_record(struct cli *cli, struct record *record);
int ask(const char *format, ...) PRINTF(1, 2);
/* target.c */

/* The box named by -b or the operand, else the current folder's. With `or_only_running`, the one
 * box that runs will do. It may be damaged. */
int target_find(struct cli *cli, bool or_only_running, struct record *record);

/* The project that a folder belongs to, or NULL. */
char *target_search(const struct cli *cli, const char *folder);

/* The usable box of a folder, or of -b. With `create`, a folder without one gets one. */
int target_open(struct cli *cli, const char *folder, bool create, struct record *record);

/* Makes the box at exactly this path, asking before it adopts a .box. */
int target_claim(struct cli *cli, const char *path, bool create, struct record *record);

/* Connects to the box of target_find, which must be running. */
int target_connect(struct cli *cli, struct client *client);

int cmd_ls(struct cli *cli);
int cmd_stop(struct cli *cli);
int cmd_rm(struct cli *cli);
int cmd_create(struct cli *cli);
int cmd_ps(struct cli *cli);
int cmd_logs(struct cli *cli);
int cmd_wait(struct cli *cli);
int cmd_kill(struct cli *cli);
int cmd_send(struct cli *cli);
int cmd_screen(struct cli *cli);
int cmd_config_show(struct cli *cli);
int cmd_config_change(struct cli *cli);
int cmd_config_check(struct cli *cli);
int cmd_trust(struct cli *cli);
int cmd_explain(struct cli *cli);
int cmd_doctor(struct cli *cli);
int cmd_allow(struct cli *cli);
int cmd_deny(struct cli *cli);
int cmd_asks(struct cli *cli);
int cmd_approve(struct cli *cli);
int cmd_reject(struct cli *cli);
int cmd_events(struct cli *cli);
int cmd_port(struct cli *cli);
int cmd_diff(struct cli *cli);
int cmd_undo(struct cli *cli);

/* cmd_jobs.c: the job that `word` names. */
int job_parse_id(struct cli *cli, const char *word, int64_t *id);
