#include "supervisor/sandboxes/watched.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"

#define MARKER_FORMAT 1

static struct formatted name_of(int64_t token, const char *suffix)
{
    struct formatted name;
    snprintf(name.text, sizeof name.text, "%" PRId64 "%s", token, suffix);
    return name;
}

int watched_open(const struct supervisor *supervisor, int64_t token, const char *suffix, int flags)
{
    int fd = openat(supervisor->watched_folder, name_of(token, suffix).text, flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

void watched_remove(const struct supervisor *supervisor, int64_t token, const char *suffix)
{
    unlinkat(supervisor->watched_folder, name_of(token, suffix).text, 0);
}

void watched_rename_journal(const struct supervisor *supervisor, int64_t token, int64_t new_token)
{
    renameat(supervisor->watched_folder, name_of(token, JOURNAL_SUFFIX).text, supervisor->watched_folder,
             name_of(new_token, JOURNAL_SUFFIX).text);
}

bool marker_exists(const struct supervisor *supervisor, int64_t token)
{
    return faccessat(supervisor->watched_folder, name_of(token, MARKER_SUFFIX).text, F_OK, 0) == 0;
}

/* That it exists is what matters most, and that needs no room. */
void marker_write(const struct supervisor *supervisor, int64_t token, const char *id, int64_t paused_since)
{
    CLEANUP(closep) int fd = watched_open(supervisor, token, MARKER_SUFFIX, O_WRONLY | O_CREAT | O_TRUNC);
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *marker = json_pack("{si,so,sI}", "format", MARKER_FORMAT, "id", json_text(str_of(id)),
                                         "paused_since", (json_int_t)paused_since);
    json_add(&text, marker);
    buf_add_char(&text, '\n');
    (void)write_all(fd, buf_str(&text));
}

int64_t marker_paused_since(const struct supervisor *supervisor, int64_t token)
{
    CLEANUP(closep) int fd = watched_open(supervisor, token, MARKER_SUFFIX, O_RDONLY);
    CLEANUP(buf_done) struct buf text = {.limit = 4 * KIB};
    JSON_AUTO json_t *marker = read_all(fd, &text) < 0 ? NULL : json_parse(buf_str(&text));
    return json_int_at(marker, "format") == MARKER_FORMAT ? json_int_at(marker, "paused_since") : 0;
}
