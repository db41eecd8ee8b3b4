#include "cli/exec_result.h"

#include "base/io.h"
#include "link/question.h"

/* Where the relay has cut, a secret may be in two pieces that screening cannot know. No form of one is this
 * long. */
#define CUT_MARGIN (128 * KIB)

size_t exec_hold_limit(const struct config *config)
{
    if (config->truncate)
        return MAX((size_t)config->max_output, 8 * ((size_t)config->truncate + CUT_MARGIN));
    return exec_holds_output(config) ? (size_t)config->max_output : 0;
}

static bool continues_character(struct str text, size_t at)
{
    return at < text.len && ((unsigned char)text.ptr[at] & 0xc0) == 0x80;
}

/* `tail` is empty unless bytes were dropped before it. */
static void keep_output(struct exec_result *result, struct str head, struct str tail, size_t dropped,
                        struct buf *out)
{
    size_t most = (size_t)result->config->truncate, margin = dropped ? CUT_MARGIN : 0;
    size_t whole = head.len + dropped + tail.len;
    out->limit = head.len + tail.len + KIB;
    if (!most || (!dropped && head.len <= most)) {
        buf_add(out, head);
        return;
    }
    tail = dropped ? tail : head;
    size_t end = MIN(most / 2, head.len - MIN(head.len, margin));
    size_t start = MAX(tail.len - MIN(tail.len, most / 2), margin);
    for (int i = 0; i < 3; i++) {
        end -= end && continues_character(head, end);
        start += continues_character(tail, start);
    }
    tail = str_skip(tail, start);
    buf_add(out, str_head(head, end));
    buf_printf(out, "\n[%zu bytes left out]\n", whole - end - tail.len);
    buf_add(out, tail);
    result->is_truncated = true;
}

int exec_result_ask(struct exec_result *result, const json_t *call, const struct relays *relays,
                    struct error *error)
{
    bool screens = relays->hold_limit && !relays->has_overflowed;
    CLEANUP(question_done)
    struct question question = {.request =
                                    json_pack("{ss,sO,sO}", "ask", screens ? "screen" : "verdict", "key",
                                              json_at(call, "key"), "call", json_at(call, "id"))};
    for (int fd = STDOUT_FILENO; screens && fd < STDIO_COUNT; fd++) {
        const struct relay *relay = &relays->each[fd];
        size_t cut = relay->dropped ? relay->cut_at : relay->bytes.len;
        if (relay->bytes.failed)
            return error_errno(error, ENOMEM, "cannot hold the output");
        question.body[question.part_count++] = str_head(buf_str(&relay->bytes), cut);
        question.body[question.part_count++] = str_skip(buf_str(&relay->bytes), cut);
    }
    TRY(question_ask(result->config, &question, error));
    if (json_at(question.answer, "failure"))
        return error_set(error, "%.*s", STR_ARG(json_str_at(question.answer, "failure")));
    result->verdict = json_incref(question.answer);
    result->is_released = screens && json_is_true(json_at(question.answer, "release_if_screened"));
    for (size_t fd = STDOUT_FILENO, part = 0; result->is_released && fd < STDIO_COUNT; fd++, part += 2)
        keep_output(result, question_screened_part(&question, part),
                    question_screened_part(&question, part + 1), relays->each[fd].dropped,
                    &result->output[fd]);
    return 0;
}

static int print_as_json(const struct exec_result *result, const json_t *call, int exit_status,
                         const char *reason)
{
    const struct buf *out = &result->output[STDOUT_FILENO], *err = &result->output[STDERR_FILENO];
    CLEANUP(buf_done) struct buf line = {.limit = sizeof "\\u0000" * (out->len + err->len) + MIB};
    JSON_AUTO json_t *object =
        json_pack("{sO?,si,sO?,ss,so,so,sb,so,sb,sO*}", "call", json_at(call, "id"), "exit_status",
                  exit_status, "ended_by", json_at(result->verdict, "ended_by"), "output_status",
                  result->is_released ? json_str_at(result->verdict, "output_status").ptr : "withheld",
                  "stdout", json_text(buf_str(out)), "stderr", json_text(buf_str(err)), "truncated",
                  result->is_truncated, "reason", json_text(reason[0] ? str_of(reason) : STR_NONE),
                  "replace_sandbox", json_is_true(json_at(result->verdict, "replace_sandbox")), "audit",
                  json_at(result->verdict, "audit"));
    json_add(&line, object);
    buf_add_char(&line, '\n');
    return line.failed || !object ? -ENOMEM : write_all(STDOUT_FILENO, buf_str(&line));
}

int exec_result_print(const struct exec_result *result, const json_t *call, int exit_status,
                      const char *reason, struct error *error)
{
    int r = result->output[STDOUT_FILENO].failed || result->output[STDERR_FILENO].failed ? -ENOMEM : 0;
    if (exec_holds_output(result->config) && json_is_true(json_at(result->verdict, "audit")))
        log_info(AUDIT_NOTICE);
    if (r == 0 && result->config->json)
        r = print_as_json(result, call, exit_status, reason);
    for (int fd = STDOUT_FILENO; r == 0 && !result->config->json && fd < STDIO_COUNT; fd++)
        r = write_all(fd, buf_str(&result->output[fd]));
    if (reason[0] && !result->config->json)
        log_info("%s", reason);
    return r < 0 ? error_errno(error, r, "cannot write the output") : 0;
}

void exec_result_done(struct exec_result *result)
{
    json_decref(result->verdict);
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        buf_done(&result->output[fd]);
}
