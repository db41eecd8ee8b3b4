#include "cli/forensics.h"
#include "cli/table.h"
#include "deliver/delivery.h"

static json_t *try_output(const struct output *output)
{
    static const char *const results[] = {
        [RECORD_PENDING] = "failed", [RECORD_DELIVERED] = "delivered", [RECORD_REJECTED] = "rejected"};
    CLEANUP(client_done) struct client client = {0};
    CLEANUP(delivery_done) struct delivery delivery = {0};
    JSON_AUTO json_t *alert = alert_of_our_own("test", PRIORITY_NOTICE, ACTION_ALERT,
                                               "This is a test alert from sandwatch", output->hostname);
    struct attempt attempt = {.result = ATTEMPT_RETRY, .problem = {"out of memory"}};
    if (client_init(&client, output) == 0 && delivery_add_alert(&delivery, output, alert, 0) == 0)
        receiver_prepare(&client, &attempt);
    if (attempt.result == ATTEMPT_PROGRESS)
        delivery_send(&delivery, &client, &attempt);
    const struct record *record = delivery_record(&delivery, 0);
    enum record_state state = record ? record->state : RECORD_PENDING;
    return json_pack("{so,ss,ss,so}", "output", json_text(str_of(output->name)), "type", output->type_name,
                     "result", results[state], "detail",
                     json_text(str_of(state == RECORD_REJECTED ? record->reason : attempt.problem.text)));
}

int command_outputs_test(struct invocation *invocation)
{
    CLEANUP(table_done) struct table table = {0};
    struct outputs outputs;
    bool failed = false;
    TRY(table_init(&table, invocation, "output type result detail", NULL));
    TRY(outputs_load(invocation->rulebook, &outputs, invocation->error));
    for (size_t i = 0; i < outputs.count; i++) {
        if (invocation->operands.count && strcmp(invocation->operands.items[0], outputs.items[i].name) != 0)
            continue;
        json_t *row = try_output(&outputs.items[i]);
        failed |= !str_is(json_str_at(row, "result"), "delivered");
        TRY(table_add_new(&table, row));
    }
    if (!table.rows)
        return error_set(invocation->error, "there is no %s; see 'outputs' in sandwatch.yaml, or --webhook",
                         outputs.count ? "such output" : "output");
    TRY(table_flush(&table));
    return failed ? already_reported(invocation) : 0;
}

int command_outputs_list(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(table_done) struct table table = {0};
    JSON_AUTO json_t *rows = NULL;
    TRY(table_init(&table, invocation, "output state count uuid rule reason", NULL));
    TRY(open_store(invocation, &db));
    TRY(database_objects(db,
                         "SELECT name AS output, 'waiting' AS state, waiting AS count, NULL AS uuid,"
                         " NULL AS rule, NULL AS reason FROM outputs"
                         " UNION ALL SELECT output, 'set aside', 1, uuid, rule, reason FROM set_aside",
                         NO_CELLS, &rows, invocation->error));
    for (size_t i = 0; i < json_array_size(rows); i++)
        TRY(table_add(&table, json_array_get(rows, i)));
    return table_flush(&table);
}

int command_outputs_resend(struct invocation *invocation)
{
    JSON_AUTO json_t *status = NULL, *reply = NULL;
    const char *name = invocation->operands.count ? invocation->operands.items[0] : NULL;
    bool known = !name;
    TRY(ask_daemon(invocation->config, "status", NULL, &status, invocation->error));
    for (size_t i = 0; name && i < json_array_size(json_at(status, "outputs")); i++)
        known |= str_is(json_str_at(json_array_get(json_at(status, "outputs"), i), "name"), name);
    if (!known)
        return error_set(invocation->error, "the daemon has no output '%s'", name);
    TRY(ask_daemon(invocation->config, "resend", name, &reply, invocation->error));
    log_info("what was set aside is queued again");
    return 0;
}
