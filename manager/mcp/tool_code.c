/* run_code: one interpreter for each language, which lives from call to call.
 *
 * Its driver reads each piece of code from descriptor 3, as a line with a JSON string. When all
 * output is written, it puts `0` on descriptor 4, or `1` after an exception. */
#include "mcp/server.h"

#include "base/io.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>

/* Sessions have three streams, and node cannot move a descriptor. The driver comes in a variable,
 * to keep it out of `box ps` and the log. */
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
 * again. It lacks import(), so that is renamed wherever it is code: there, and not in a string or a
 * comment, a stray `@` breaks the syntax. */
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
    const char *name, *program, *flag, *driver;
} languages[] = {
    {"python", "python3", "-uc", python_driver},
    {"node", "node", "-e", node_driver},
};

static const struct language *language_of(const struct call *call)
{
    return &languages[text_is(json_string(call->arguments, "language", ""), languages[1].name)];
}

static int check_code(struct call *call)
{
    autostrv struct strv command = {0};
    strv_add(&command, language_of(call)->program);
    if (worker_check(call, (struct guard_call){.command = &command}) < 0)
        return FAILED;
    return worker_connect(call);
}

static bool code_follows(const struct call *call, const struct call *earlier)
{
    return language_of(call) == language_of(earlier);
}

static struct session *start_interpreter(struct call *call, struct error *err)
{
    const struct language *language = language_of(call);
    const char *words[] = {"/bin/sh", "-c", wrapper, "run_code", language->program, language->flag};
    autofree char *variable = xformat("BOX_DRIVER=%s", language->driver);
    autostrv struct strv argv = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        strv_add(&argv, words[i]);
    struct session_request request = {
        .argv = &argv, .language = language->name, .variable = variable, .has_input = true};
    return session_start(call, &request, err);
}

static void send_code(struct call *call)
{
    struct session *session = call->server->sessions;
    struct error err;
    while (session && (session->language != language_of(call)->name || session->reported))
        session = session->next;
    if (session && json_bool(call->arguments, "reset")) {
        session->reported = true;
        session_terminate(TAKE(session), SIGKILL);
    }
    if (session && session->ended) {
        call->session = session;
        session_answer(call,
                       "the interpreter had ended, so its state is gone and this code has "
                       "not run; the next call starts a new one",
                       true);
        return;
    }
    autofree char *line = json_print(json_get(call->arguments, "code"), false);
    if ((!session && !(session = start_interpreter(call, &err))) ||
        session_send(session, line, strlen(line), &err) < 0) {
        call_fail(call, "%s", err.text);
        return;
    }
    int64_t wait_ms = call_int(call, "timeout_ms"), allowed_ms = (int64_t)session->timeout_ms;
    call->deadline = io_clock_ms() + (allowed_ms && allowed_ms < wait_ms ? allowed_ms : wait_ms);
    call->session = session;
    session->reply = -1;
}

static void review_code(struct call *call, bool is_due)
{
    struct session *session = call->session;
    bool has_timed_out = !call->deadline && !is_due;
    if (session->ended && has_timed_out)
        session->ending = (struct job_ending){.code = 124, .limit = LIMIT_TIMEOUT};
    if (session->ended) {
        session_terminate(session, SIGKILL);
        session_answer(call, "the interpreter has ended, and its state is gone",
                       session->ending.code);
    } else if (session->reply >= 0 && !has_timed_out) {
        session_answer(call, NULL, session->reply != '0');
    } else if (is_due) {
        session_terminate(session, SIGKILL);
    }
}

const struct tool tool_run_code = {"run_code", check_code,  code_follows,
                                   send_code,  review_code, .cancel_ends_session = true};
