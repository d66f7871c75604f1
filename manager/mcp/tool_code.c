/* The tool run_code: one interpreter for each language, which lives from call to call.
 *
 * A small driver runs in it. That reads each piece of code from descriptor 3, as a line with a JSON
 * string. When all output is written, it puts `0` on descriptor 4, or `1` after an exception. */
#include "mcp/tools.h"

#include "base/io.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>

enum {
    EXIT_TIMED_OUT = 124 /* as for any job that reaches its time limit */
};

/* A job has only three streams, and node cannot move a descriptor. So this script moves standard
 * input to 3 and standard error to 4, and has the code's errors join its output. The driver comes
 * in a variable, to keep it out of `box ps` and the log. */
static const char wrapper[] = "set -- \"$@\" \"$BOX_DRIVER\"; unset BOX_DRIVER; "
                              "exec \"$@\" 3<&0 4>&2 </dev/null 2>&1";

static const char python_driver[] =
    "def serve():\n"
    "    import ast, json, linecache, os, sys, traceback\n"
    "    scope, pid = globals(), os.getpid()\n"
    "    del scope['serve']\n"
    "    for fd in 3, 4:\n"
    "        os.set_inheritable(fd, False)\n"
    "    for count, line in enumerate(open(3, 'rb'), 1):\n"
    "        code, name, reply = json.loads(line), f'<call {count}>', b'0'\n"
    "        linecache.cache[name] = len(code), None, code.splitlines(True), name\n"
    "        try:\n"
    "            tree = compile(code, name, 'exec', ast.PyCF_ONLY_AST)\n"
    "            has_value = tree.body and isinstance(tree.body[-1], ast.Expr)\n"
    "            last = has_value and ast.Expression(tree.body.pop().value)\n"
    "            exec(compile(tree, name, 'exec'), scope)\n"
    "            if last:\n"
    "                sys.displayhook(eval(compile(last, name, 'eval'), scope))\n"
    "        except SystemExit:\n"
    "            raise\n"
    "        except BaseException as error:\n"
    "            traceback.print_exception(type(error), error, error.__traceback__.tb_next)\n"
    "            reply = b'1'\n"
    "        if os.getpid() != pid:\n"
    "            os._exit(0)\n"
    "        os.write(4, reply)\n"
    "serve()\n";

/* The inspector's REPL mode gives `await` at the top level, and lets a later call declare a name
 * again. It lacks import(), so `mend` renames that to $import, except in strings and comments. To
 * tell those from code it inserts an `@`, which is a syntax error only in code. */
static const char node_driver[] =
    "(async () => {\n"
    "  const fs = require('fs'), session = new (require('inspector').Session)();\n"
    "  const {inspect} = require('util'), Async = (async () => {}).constructor;\n"
    "  const post = (method, params) => new Promise((resolve, reject) =>\n"
    "    session.post(method, params, (error, got) => error ? reject(error) : resolve(got)));\n"
    "  const parses = code => { try { return !!Async(code); } catch { return false; } };\n"
    "  const mend = code => code.replace(/(?<![.\\w$])import(?=\\s*\\()/g, (word, at) =>\n"
    "    parses(code.slice(0, at) + '@' + code.slice(at)) ? word : '$import');\n"
    "  const complain = error => console.error(\n"
    "    inspect(error).replace(/\\n +at .*(node:|\\[eval\\]|new Promise).*/g, ''));\n"
    "  const show = value => value === undefined || console.log(inspect(value));\n"
    "  Object.defineProperties(globalThis, {\n"
    "    $import: {value: name => import(name)}, $tell: {value: [show, complain]}});\n"
    "  process.on('uncaughtException', complain);\n"
    "  session.connect();\n"
    "  const self = await post('Runtime.evaluate', {expression: '$tell'});\n"
    "  const input = new (require('net').Socket)({fd: 3, readable: true, writable: false});\n"
    "  for await (const line of require('readline').createInterface({input})) {\n"
    "    const {result, exceptionDetails: thrown} = await post('Runtime.evaluate',\n"
    "      {expression: mend(JSON.parse(line)), replMode: true, objectGroup: 'call'});\n"
    "    const {objectId, value, unserializableValue} = thrown?.exception ?? result;\n"
    "    await post('Runtime.callFunctionOn', {objectId: self.result.objectId,\n"
    "      functionDeclaration: `function (value) { this[${thrown ? 1 : 0}](value); }`,\n"
    "      arguments: [{objectId, value, unserializableValue}]});\n"
    "    await post('Runtime.releaseObjectGroup', {objectGroup: 'call'});\n"
    "    for (const stream of [process.stdout, process.stderr])\n"
    "      await new Promise(resolve => stream.write('', resolve));\n"
    "    fs.writeSync(4, thrown ? '1' : '0');\n"
    "  }\n"
    "})();\n";

static const struct language {
    const char *name;
    const char *program;
    const char *flag; /* makes the program run its next argument, which is the driver */
    const char *driver;
} languages[] = {
    {"python", "python3", "-uc", python_driver},
    {"node", "node", "-e", node_driver},
};

/* The schema allows no other names than those in the table. */
static const struct language *language_of(const struct call *call)
{
    for (size_t i = 0; i < COUNT(languages); i++)
        if (text_is(languages[i].name, call_text(call, "language")))
            return &languages[i];
    return &languages[0];
}

static int guard_and_connect(struct call *call, struct report *report, cJSON **result,
                             struct error *err)
{
    (void)result;

    autostrv struct strv command = {0};
    strv_add(&command, language_of(call)->program);
    if (call_pass_guards(call, (struct guard_call){.command = &command}, err) < 0)
        return -1;
    return served_connect(call->server->op, &call->server->box, &report->box, err);
}

/* An interpreter runs one piece of code at a time, in the order in which they were sent. */
static bool code_must_follow(const struct call *call, const struct call *earlier)
{
    return language_of(call) == language_of(earlier);
}

static struct session *find_interpreter(const struct call *call)
{
    const char *language = language_of(call)->name;
    for (struct session *session = call->server->sessions; session; session = session->next)
        if (text_is(session->language, language) && !session->is_retired)
            return session;
    return NULL;
}

static struct session *start_interpreter(struct call *call, struct error *err)
{
    const struct language *language = language_of(call);
    const char *words[] = {"/bin/sh", "-c", wrapper, "run_code", language->program, language->flag};
    autostrv struct strv argv = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        strv_add(&argv, words[i]);

    autofree char *variable = xformat("BOX_DRIVER=%s", language->driver);
    struct tied_request request = {
        .argv = &argv,
        .variable = variable,
        .streams = TIED_SEPARATE,
        .caller_enforces_timeout = true,
    };
    struct session *session = call_start_session(call, &request, err);
    if (session)
        session->language = language->name;
    return session;
}

static int send_code(struct call *call, struct error *err)
{
    struct session *session = find_interpreter(call);
    if (session && json_bool(call->arguments, "reset")) {
        session->is_retired = true;
        session_terminate(session, SIGKILL);
        session = NULL;
    }

    /* The code may rely on the state of earlier calls, so do not run it in a new interpreter
     * without telling the client. */
    if (session && session->has_ended) {
        const char *note = "the interpreter had ended, so its state is gone and this code has "
                           "not run; the next call starts a new one";
        call_answer(call, session_take_result(session, note, true));
        return 0;
    }

    if (!session)
        session = start_interpreter(call, err);
    if (!session)
        return -1;

    autofree char *line = json_print(json_get(call->arguments, "code"), false);
    if (session_send(session, line, strlen(line), err) < 0)
        return -1;
    session->reply = -1;

    int64_t timeout_ms = call_int(call, "timeout_ms");
    if (session->timeout_ms && (int64_t)session->timeout_ms < timeout_ms)
        timeout_ms = (int64_t)session->timeout_ms;

    call->session = session;
    call->deadline_ms = io_clock_ms() + timeout_ms;
    return 0;
}

static void check_code_progress(struct call *call, bool deadline_passed)
{
    struct session *session = call->session;

    /* The deadline passed before an earlier check, which then killed the interpreter. */
    bool was_killed = !call->deadline_ms && !deadline_passed;

    if (session->has_ended) {
        if (was_killed)
            session->ending = (struct job_ending){.code = EXIT_TIMED_OUT, .limit = LIMIT_TIMEOUT};

        /* The code may have left processes behind. */
        session_terminate(session, SIGKILL);

        const char *note = "the interpreter has ended, and its state is gone";
        call_answer(call, session_take_result(session, note, session->ending.code != 0));
    } else if (session->reply >= 0 && !was_killed) {
        call_answer(call, session_take_result(session, NULL, session->reply != '0'));
    } else if (deadline_passed) {
        session_terminate(session, SIGKILL);
    }
}

const struct tool tool_run_code = {
    .name = "run_code",
    .work = guard_and_connect,
    .must_follow = code_must_follow,
    .resume = send_code,
    .check_progress = check_code_progress,
    .cancel_ends_session = true,
};
