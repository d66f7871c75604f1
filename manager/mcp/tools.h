/* The tools. profiles/mcp.json has their descriptions and the schemas of their arguments. */
#pragma once

#include "mcp/call.h"

extern const struct tool tool_exec_command;
extern const struct tool tool_write_stdin;
extern const struct tool tool_run_code;

extern const struct tool tool_read_file;
extern const struct tool tool_write_file;
extern const struct tool tool_list_dir;
extern const struct tool tool_apply_patch;
extern const struct tool tool_view_image;

extern const struct tool tool_snapshot;
extern const struct tool tool_diff;
