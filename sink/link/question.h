/* What a client asks the worker, by the control socket's "verdict" or over HTTP. A question is JSON, and may
 * come with a body, which is a file in memory. "ask" is one of:
 *
 * "verdict": The default. It names a "call", with its "key" if that is known; or a "sandbox". With "end", a
 * declared call is ended first. The answer is a verdict.
 *
 * "screen": The same. The body is "parts" of those lengths, and with "json", each is JSON. The answer adds
 * "output_status". If it has "parts", the screened ones follow the body in its file.
 *
 * "begin": A "sandbox"; a "key", by which a repeat is known; perhaps a "call", "labels" and a "timeout". The
 * body is the input. The answer has the "call", and if that was refused, its verdict.
 *
 * "input": A "call" and its "key". The body is the stdin that an exec was given.
 *
 * "add": A "sandbox" and a "name". The body is the value.
 *
 * "list": A "sandbox". The answer's one part is a JSON array of its secrets, without their values.
 *
 * "resolve": A "sandbox". The answer has the id of its "container".
 *
 * "accept", "reset": By the control socket only. A baseline's "name", and for the first a "kind" and a
 * "behaviour". The answer says what was "done".
 *
 * An answer may instead be a "failure", with its "cause". */
#pragma once

#include "link/control.h"

#define QUESTION_PART_LIMIT 4
#define SECRET_NAME_LIMIT 128
#define USUAL_DECLARED_TIMEOUT (10 * MINUTE)

enum failure_cause {
    FAILURE_INVALID,
    FAILURE_NO_SANDBOX,
    FAILURE_CONFLICT,
    FAILURE_TOO_LARGE,
    FAILURE_BUSY,
    FAILURE_CAUSE_COUNT
};
extern const char *const failure_cause_names[FAILURE_CAUSE_COUNT];

struct question {
    json_t *request;
    struct str body[QUESTION_PART_LIMIT];
    size_t part_count;

    json_t *answer;
    struct buf reply; /* the parts of the answer, one after another */
};

json_t *failure_new(enum failure_cause cause, const char *format, ...) PRINTF(2);
/* Through the control socket. A "failure" is an answer like any other. */
int question_ask(const struct config *config, struct question *question, struct error *error);
/* Appends the parts that the answer has added to the body's file, which was so long. */
int question_read_reply(const json_t *answer, int body, size_t body_size, struct buf *out);
/* Part `i` of the body, as it may go back. */
struct str question_screened_part(const struct question *question, size_t i);
void question_done(struct question *question);
