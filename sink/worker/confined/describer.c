#include "worker/confined/describer.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "describe/description.h"
#include "link/start.h"
#include "runsc/state_file.h"
#include "worker/confined/confine.h"
#include "workload/spec.h"

/* The gofer serves the container's files, from a root of its own that has the bind mounts in place. */
static int open_container_root(struct str state_file)
{
    struct container_state state = {0};
    char path[32];
    (void)state_file_scan(state_file, &state);
    snprintf(path, sizeof path, "/proc/%d/root", state.gofer);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int print_facts(const json_t *facts, struct error *error)
{
    CLEANUP(buf_done) struct buf line = {0};
    json_add(&line, facts);
    buf_add_char(&line, '\n');
    int r = write_all(STDOUT_FILENO, buf_str(&line));
    return r < 0 ? error_errno(error, r, "cannot answer") : 0;
}

int describer_run(struct error *error)
{
    CLEANUP(buf_done) struct buf input = {.limit = STATE_FILE_PARSE_LIMIT};
    int r = read_memory_file(CHILD_FD_FILES, &input);
    if (r < 0)
        return error_errno(error, r, "its state file");
    struct str state_file = buf_str(&input), line = STR_NONE;
    str_split(&state_file, '\n', &line);
    JSON_AUTO json_t *header = json_parse(line);
    CLEANUP(closep) int root = open_container_root(state_file);
    bool asks_server = json_str_at(header, "kubernetes").ptr;
    if (asks_server && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot initialise libcurl");
    TRY(confine_reader(asks_server, error));

    JSON_AUTO json_t *state = json_parse(state_file), *facts = spec_facts(json_at(state, "spec"));
    const char *id = json_str_at(state, "id").ptr;
    description_add_files(facts, root);
    TRY(print_facts(facts, error)); /* in case the engine takes too long */
    struct description description = {
        .settings = header, .state = state, .id = id ? id : "", .facts = facts, .error = error};
    r = description_add_engine(&description);
    json_put(facts, "described", json_boolean(r == 0));
    TRY(print_facts(facts, error));
    return r;
}
