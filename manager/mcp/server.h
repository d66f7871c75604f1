/* `box mcp`: serves one box to a client of the Model Context Protocol, on standard input and
 * output.
 *
 * One thread serves the client and all of its jobs, and never waits for the user or for a box. So
 * each tool call gets a worker, a fork that calls the operations which may take long. */
#pragma once

#include "ops/serve/served_box.h"

/* Opens the box, and serves it until the client leaves. */
int mcp_serve(struct op_context *op, const struct serve_request *request, struct error *err);
