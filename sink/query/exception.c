#include "query/exception.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "store/database.h"

#define OTHERS_SHOWN 10
#define LEAST_UUID 8

static int find_alert(sqlite3 *db, const char *uuid, json_t **ret, struct error *error)
{
    JSON_AUTO json_t *found = NULL;
    if (strlen(uuid) < LEAST_UUID)
        return error_set(error, "give an alert's uuid, or at least %d characters of it", LEAST_UUID);
    TRY(database_objects(
        db, "SELECT json AS alert_json FROM alerts WHERE uuid BETWEEN lower(?1) AND lower(?1) || '~' LIMIT 2",
        CELLS(cell_text(str_of(uuid))), &found, error));
    if (json_array_size(found) != 1)
        return error_set(error, "%s alert has that uuid; see `sandwatch alerts --format json`",
                         json_array_size(found) ? "more than one" : "no");
    *ret = json_incref(json_at(json_array_get(found, 0), "alert"));
    return 0;
}

/* A masked or mended text is what the rule saw only up to that place. */
static struct str matchable_start(struct str text)
{
    static const char *const changes[] = {"***", MARKER_START, "\xef\xbf\xbd"};
    size_t len = MIN(text.len, CONSTANT_LIMIT);
    for (size_t i = 0; i < COUNT(changes); i++) {
        const char *found = memmem(text.ptr, text.len, changes[i], strlen(changes[i]));
        len = found ? MIN(len, (size_t)(found - text.ptr)) : len;
    }
    while (!text_is_clean(str_head(text, len)))
        len--;
    return str_head(text, len);
}

/* What a rule's output does not show may be in the alert's ancestry. */
static json_t *value_in(const json_t *alert, const struct field *field)
{
    const json_t *ancestry = json_at(alert, "ancestry");
    json_t *shown = json_object_get(json_at(alert, "output_fields"), field->name);
    if (shown || (field->exception != EXCEPT_WHO && field->exception != EXCEPT_COMMAND &&
                  field->exception != EXCEPT_PARENT))
        return shown;
    return json_at(json_array_get(ancestry, field->exception == EXCEPT_PARENT),
                   field->exception == EXCEPT_COMMAND ? "cmdline" : "exe");
}

/* Each chosen field has a "value" and a "comparator". NULL if nothing of it can be matched. */
static json_t *describe_value(const struct field *field, json_t *value)
{
    struct str whole = json_str(value), start = whole.len ? matchable_start(whole) : whole;
    if (json_is_integer(value))
        return json_pack("{sO,ss}", "value", value, "comparator", "=");
    if (!start.len)
        return NULL;
    const char *server = field->exception == EXCEPT_CONNECTION ? strstr(whole.ptr, "->") : NULL;
    if (server)
        return json_pack("{ss,ss}", "value", server, "comparator", "endswith");
    return json_pack("{so,ss}", "value", json_text(start), "comparator",
                     start.len < whole.len ? "startswith" : "=");
}

/* Adds the alert's fields that have this part. Returns whether there were any. */
static bool choose_part(json_t *chosen, const json_t *alert, enum exception_part part)
{
    const struct field *field;
    size_t before = json_object_size(chosen);
    for (size_t i = 0; (field = field_at(i)); i++)
        if (field->exception == part)
            json_object_set_new(chosen, field->name, describe_value(field, value_in(alert, field)));
    return json_object_size(chosen) > before;
}

/* Its path says nothing of what it does. */
static bool is_by_interpreter(const struct reserved *reserved, const json_t *alert)
{
    struct str name = path_basename(json_str_at(json_array_get(json_at(alert, "ancestry"), 0), "exe"));
    return name.len && (reserved_fits(reserved, RESERVED_SHELLS, name) ||
                        reserved_fits(reserved, RESERVED_INTERPRETERS, name));
}

static json_t *choose_fields(const struct ruleset *rules, const struct rule *rule, const json_t *alert)
{
    json_t *chosen = json_object();
    bool has_object = false;
    choose_part(chosen, alert, EXCEPT_WHO);
    if (!rule || !rule->count) { /* a rule that counts is about no one file or address */
        has_object = choose_part(chosen, alert, EXCEPT_HOST) || choose_part(chosen, alert, EXCEPT_ADDRESS);
        has_object |= choose_part(chosen, alert, EXCEPT_WHAT);
        has_object |= choose_part(chosen, alert, EXCEPT_CONNECTION);
    }
    if (!has_object || is_by_interpreter(&rules->reserved, alert)) {
        choose_part(chosen, alert, EXCEPT_COMMAND);
        choose_part(chosen, alert, EXCEPT_PARENT);
    }
    choose_part(chosen, alert, EXCEPT_WHERE);
    return chosen;
}

static bool names_a_list(const struct definitions *definitions, struct str text)
{
    const struct item *list;
    for (size_t i = 0; (list = definitions_at(definitions, ITEM_LIST, i)); i++)
        if (str_contains(text, str_of(list->name)))
            return true;
    return false;
}

/* A sandbox chose the text, and it is about to become part of a condition, where even a quoted word may be
 * taken for a list's name. */
static void add_constant(struct buf *out, const struct definitions *definitions, const json_t *value)
{
    CLEANUP(buf_done) struct buf quoted = {0};
    struct str text = json_str(value);
    if (json_is_integer(value)) {
        buf_printf(out, "%" PRId64, (int64_t)json_integer_value(value));
        return;
    }
    const char *escaped =
        !definitions || names_a_list(definitions, text) ? "\"\\" LIST_NAME_BOUNDARIES : "\"\\";
    buf_add_char(&quoted, '"');
    for (size_t i = 0; i < text.len; i++)
        buf_printf(&quoted,
                   (unsigned char)text.ptr[i] < ' ' || strchr(escaped, text.ptr[i]) ? "\\x%02x" : "%c",
                   (unsigned char)text.ptr[i]);
    buf_add_char(&quoted, '"');
    text_add_yaml(out, buf_str(&quoted));
}

/* With no definitions, any word may be a list's name. */
static void add_exception(struct buf *out, const struct definitions *definitions, const json_t *alert,
                          json_t *chosen)
{
    CLEANUP(buf_done) struct buf fields = {0}, comparators = {0}, values = {0};
    const char *field;
    json_t *value;
    bool are_all_equal = true;
    json_object_foreach (chosen, field, value) {
        struct str comparator = json_str_at(value, "comparator");
        buf_separate(&fields, ", ");
        buf_puts(&fields, field);
        buf_separate(&comparators, ", ");
        buf_add(&comparators, str_is(comparator, "=") ? STR("\"=\"") : comparator);
        buf_separate(&values, ", ");
        add_constant(&values, definitions, json_at(value, "value"));
        if (str_is(comparator, "startswith"))
            buf_printf(out, "# Only the start of %s can be matched, so this spares whatever follows it.\n",
                       field);
        are_all_equal &= str_is(comparator, "=");
    }
    buf_puts(out, "- rule: ");
    text_add_yaml(out, json_str_at(alert, "rule"));
    buf_printf(out, "\n  exceptions:\n    - name: alert-%.*s\n      fields: [%s]\n",
               STR_ARG(str_head(json_str_at(alert, "uuid"), LEAST_UUID)), buf_text(&fields));
    if (!are_all_equal)
        buf_printf(out, "      comps: [%s]\n", buf_text(&comparators));
    buf_printf(out, "      values: [[%s]]\n  override: {exceptions: append}\n", buf_text(&values));
}

static bool would_spare(json_t *chosen, const json_t *alert)
{
    const char *name;
    const json_t *test;
    json_object_foreach (chosen, name, test) {
        const json_t *its = value_in(alert, field_find(str_of(name))), *wanted = json_at(test, "value");
        struct str comparator = json_str_at(test, "comparator");
        bool holds = json_equal(its, wanted) ||
                     (str_is(comparator, "startswith") && str_starts(json_str(its), json_str(wanted))) ||
                     (str_is(comparator, "endswith") && str_ends(json_str(its), json_str(wanted)));
        if (!holds)
            return false;
    }
    return true;
}

static void add_example(struct buf *out, const json_t *alert)
{
    buf_puts(out, "#   ");
    text_add_yaml(out, json_str_at(alert, "sandbox.id"));
    buf_puts(out, ": ");
    text_add_yaml(out, str_head(json_str_at(alert, "output"), CONSTANT_LIMIT));
    buf_add_char(out, '\n');
}

static int add_others(struct buf *out, sqlite3 *db, const json_t *alert, json_t *chosen, struct error *error)
{
    CLEANUP(buf_done) struct buf examples = {0};
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int64_t spared = 0, sandboxes = 0, last_sandbox = -1;
    int more;
    TRY(statement_start(
        db, &rows, "SELECT sandbox, json FROM alerts WHERE rule = ? AND uuid <> ? ORDER BY sandbox DESC",
        CELLS(cell_text(json_str_at(alert, "rule")), cell_text(json_str_at(alert, "uuid"))), error));
    while ((more = statement_step(rows, error)) > 0) {
        JSON_AUTO json_t *other = json_parse(column_text(rows, 1));
        if (!would_spare(chosen, other))
            continue;
        spared++;
        if (sqlite3_column_int64(rows, 0) != last_sandbox && sandboxes++ < OTHERS_SHOWN)
            add_example(&examples, other);
        last_sandbox = sqlite3_column_int64(rows, 0);
    }
    if (spared)
        buf_printf(out,
                   "# Other stored alerts that it would spare: %" PRId64 ". Their sandboxes: %" PRId64
                   ", newest first.\n%s",
                   spared, sandboxes, buf_text(&examples));
    else
        buf_puts(out, "# It would spare no other stored alert.\n");
    return more;
}

int exception_write(sqlite3 *db, const struct ruleset *rules, bool has_all_rules, const char *uuid,
                    struct buf *out, struct error *error)
{
    JSON_AUTO json_t *alert = NULL, *chosen = NULL;
    const struct rule *rule = NULL;
    TRY(find_alert(db, uuid, &alert, error));
    int r = ruleset_find(rules, str_or(json_str_at(alert, "rule"), STR("")).ptr, &rule, error);
    if (r < 0 && (has_all_rules || !str_is(json_str_at(alert, "source"), "syscall")))
        return r;
    chosen = choose_fields(rules, rule, alert);
    if (!json_object_size(chosen))
        return error_set(error,
                         "that alert names nothing to tell it by; add %%proc.exepath to its rule's output");
    add_exception(out, has_all_rules ? rules->definitions : NULL, alert, chosen);
    return add_others(out, db, alert, chosen, error);
}
