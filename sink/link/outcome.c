#include "link/outcome.h"

json_t *outcome_to_json(const struct outcome *outcome)
{
    return json_pack("{si,sI,sI,so,so}", "status", outcome->status, "started", (json_int_t)outcome->started,
                     "finished", (json_int_t)outcome->finished, "method", json_text(str_of(outcome->method)),
                     "detail", json_text(str_of(outcome->detail)));
}

struct outcome outcome_from_json(const json_t *object)
{
    int64_t status = json_int_at(object, "status");
    struct outcome outcome = {.status = status >= 0 && status < STATUS_COUNT ? (enum action_status)status
                                                                             : STATUS_FAILED,
                              .started = json_int_at(object, "started"),
                              .finished = json_int_at(object, "finished")};
    str_copy(outcome.method, sizeof outcome.method, json_str_at(object, "method"));
    str_copy(outcome.detail, sizeof outcome.detail, json_str_at(object, "detail"));
    return outcome;
}
