#include "link/question.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"

const char *const failure_cause_names[] = {"invalid", "no-sandbox", "conflict", "too-large", "busy"};

json_t *failure_new(enum failure_cause cause, const char *format, ...)
{
    struct error message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.text, sizeof message.text, format, args);
    va_end(args);
    return json_pack("{so,ss,sb}", "failure", json_text(str_of(message.text)), "cause",
                     failure_cause_names[cause], "replace_sandbox", cause == FAILURE_NO_SANDBOX);
}

static size_t size_of_parts(const json_t *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += (size_t)json_integer_value(json_array_get(parts, i));
    return size;
}

int question_read_reply(const json_t *answer, int body, size_t body_size, struct buf *out)
{
    size_t size = size_of_parts(json_at(answer, "parts"), QUESTION_PART_LIMIT);
    out->limit = size + 1;
    void *room = size ? buf_extend(out, size) : NULL;
    return !size || (room && pread(body, room, size, (off_t)body_size) == (ssize_t)size) ? 0 : -EIO;
}

int question_ask(const struct config *config, struct question *question, struct error *error)
{
    JSON_AUTO json_t *header = json_pack("{ss}", "command", "verdict"), *parts = json_array();
    CLEANUP(closep) int body = question->part_count ? growing_memory_file("body") : -1;
    int r = question->part_count ? MIN(body, 0) : 0;
    for (size_t i = 0; r == 0 && i < question->part_count; i++) {
        json_array_append_new(parts, json_integer((json_int_t)question->body[i].len));
        r = write_all(body, question->body[i]);
    }
    if (r < 0)
        return error_errno(error, r, "cannot pass that to the daemon");
    json_object_set(question->request, "parts", parts);
    struct control_request request = {.header = header,
                                      .payload = question->request,
                                      .attachment = MAX(body, 0),
                                      .timeout = config_answer_deadline(config),
                                      .repeatable = true};
    TRY(control_ask(config, &request, &question->answer, error));
    r = question_read_reply(question->answer, body, size_of_parts(parts, question->part_count),
                            &question->reply);
    return r < 0 ? error_errno(error, r, "cannot read the daemon's answer") : 0;
}

struct str question_screened_part(const struct question *question, size_t i)
{
    const json_t *parts = json_at(question->answer, "parts");
    if (!parts)
        return question->body[i];
    return str_skip(str_head(buf_str(&question->reply), size_of_parts(parts, i + 1)),
                    size_of_parts(parts, i));
}

void question_done(struct question *question)
{
    json_decref(question->request);
    json_decref(question->answer);
    buf_done(&question->reply);
}
