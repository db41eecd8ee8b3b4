#include "http/exchange.h"

int exchange_read_number(const struct exchange *exchange, const char *name, int64_t least, int64_t most,
                         int64_t *ret)
{
    const char *text = parameter(exchange, name);
    if (text && (str_to_int(str_of(text), ret) < 0 || *ret < least || *ret > most))
        return error_set(exchange->error, "%s must be a number from %" PRId64 " to %" PRId64, name, least,
                         most);
    return 0;
}

int exchange_load_rules(struct exchange *exchange)
{
    CLEANUP(files_done) struct files no_files = {.sealed = true};
    return ruleset_load(&(struct config){.limit = 0}, &no_files, &exchange->rules, exchange->error);
}

void exchange_set_columns(struct exchange *exchange, const char *names)
{
    json_t *columns = json_array();
    for (struct str rest = str_of(names), name; str_split(&rest, ' ', &name);)
        json_array_append_new(columns, json_text(name));
    json_put(exchange->answer, "columns", columns);
}
