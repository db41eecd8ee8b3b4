#include "http/exchange.h"

#include <fcntl.h>
#include <pthread.h>

/* Each request compiles its own, since a condition adds to the rules that it is bound with. */
static struct {
    pthread_mutex_t lock;
    const struct arguments *arguments;
    int exported;
} source = {.lock = PTHREAD_MUTEX_INITIALIZER, .exported = -1};

void exchange_use_rules(const struct arguments *arguments, int exported)
{
    pthread_mutex_lock(&source.lock);
    closep(&source.exported);
    source.arguments = arguments;
    source.exported = exported < 0 ? -1 : fcntl(exported, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&source.lock);
}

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
    pthread_mutex_lock(&source.lock);
    int r = rulebook_new(source.arguments, source.exported, &exchange->rulebook, exchange->error);
    pthread_mutex_unlock(&source.lock);
    TRY(r);
    struct rulebook *rulebook = exchange->rulebook;
    return ruleset_load_without_policies(&rulebook->config, &rulebook->files, &rulebook->rules,
                                         exchange->error);
}

void exchange_set_columns(struct exchange *exchange, const char *names)
{
    json_t *columns = json_array();
    for (struct str rest = str_of(names), name; str_split(&rest, ' ', &name);)
        json_array_append_new(columns, json_text(name));
    json_put(exchange->answer, "columns", columns);
}
