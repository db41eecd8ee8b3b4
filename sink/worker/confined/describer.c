#include "worker/confined/describer.h"

#include <curl/curl.h>

#include "base/io.h"
#include "describe/description.h"
#include "describe/survey.h"
#include "link/start.h"
#include "runsc/container.h"
#include "runsc/state_file.h"
#include "worker/confined/confine.h"
#include "workload/spec.h"

static int open_container_root(struct str state_file)
{
    struct container_state state = {0};
    (void)state_file_scan(state_file, &state);
    return container_open_root(state.gofer);
}

static int print(const struct buf *lines, struct error *error)
{
    int r = lines->failed ? -ENOMEM : write_all(STDOUT_FILENO, buf_str(lines));
    return r < 0 ? error_errno(error, r, "cannot answer") : 0;
}

static int print_facts(const json_t *facts, struct error *error)
{
    CLEANUP(buf_done) struct buf line = {0};
    json_add(&line, facts);
    buf_add_char(&line, '\n');
    return print(&line, error);
}

static int print_secrets(const json_t *request, const json_t *state, int root, struct error *error)
{
    CLEANUP(buf_done) struct buf lines = {0};
    survey_run(request, state, root, &lines);
    return print(&lines, error);
}

int describer_run(struct error *error)
{
    CLEANUP(buf_done) struct buf input = {.limit = STATE_FILE_PARSE_LIMIT};
    int r = read_memory_file(CHILD_FD_FILES, &input);
    if (r < 0)
        return error_errno(error, r, "its state file");
    struct str state_file = buf_str(&input), line = STR_NONE, second_line = STR_NONE;
    str_split(&state_file, '\n', &line);
    str_split(&state_file, '\n', &second_line);
    JSON_AUTO json_t *header = json_parse(line);
    CLEANUP(closep) int root = open_container_root(state_file);
    bool asks_server = json_str_at(header, "kubernetes").ptr;
    if (asks_server && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot initialise libcurl");
    TRY(confine_reader(asks_server, error));

    JSON_AUTO json_t *request = json_parse(second_line), *state = json_parse(state_file);
    if (json_at(request, "paths"))
        return print_secrets(request, state, root, error);
    JSON_AUTO json_t *facts = spec_facts(json_at(state, "spec"));
    const char *id = json_str_at(state, "id").ptr;
    description_add_files(facts, root);
    TRY(print_facts(facts, error)); /* in case the engine takes too long */
    TRY(print_secrets(request, state, root, error));
    TRY(confine_to_own_files(error));
    struct description description = {
        .settings = header, .state = state, .id = id ? id : "", .facts = facts, .error = error};
    r = description_add_engine(&description);
    json_put(facts, "described", json_boolean(r == 0));
    TRY(print_facts(facts, error));
    return r;
}
