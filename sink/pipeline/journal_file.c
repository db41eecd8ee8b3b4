#include "pipeline/journal_file.h"

#include <sys/stat.h>

#include "base/io.h"
#include "link/start.h"
#include "secrets/copies.h"
#include "secrets/holdings.h"
#include "secrets/taint.h"
#include "track/journal_restore.h"
#include "track/marks.h"
#include "track/walks.h"

#define GROWTH_ALLOWED (64 * KIB)

struct reading {
    struct sandbox *sandbox;
    struct journal_lines lines;
};

static void keep_latest(struct map *map, struct str line)
{
    int64_t key;
    struct str *latest = journal_take_numbers(&(struct str){line.ptr, line.len}, &key, 1)
                             ? map_get_or_add(map, (uint64_t)key, sizeof *latest, SIZE_MAX)
                             : NULL;
    if (latest)
        *latest = line;
}

static void restore_milestones(struct sandbox *sandbox, struct str line)
{
    int64_t milestones;
    if (journal_take_numbers(&line, &milestones, 1))
        sandbox->milestones |= (unsigned)milestones;
}

static void restore_birth(struct sandbox *sandbox, struct str line)
{
    (void)journal_take_numbers(&line, &sandbox->born, 1);
}

static void restore_taint(struct sandbox *sandbox, struct str line)
{
    int64_t pid;
    struct group *group = journal_take_numbers(&line, &pid, 1) ? group_find(sandbox, (int32_t)pid) : NULL;
    if (group)
        taint_process(sandbox, group);
}

static void read_line(struct reading *reading, struct str line)
{
    static const struct {
        const char *word;
        void (*restore)(struct sandbox *sandbox, struct str line);
    } kinds[] = {{.word = "mark", .restore = marks_restore_line},
                 {.word = "walk", .restore = walks_restore_line},
                 {.word = "copy", .restore = copies_restore_line},
                 {.word = "wrote", .restore = holdings_restore_wrote},
                 {.word = "owed", .restore = holdings_restore_owed},
                 {.word = "born", .restore = restore_birth},
                 {.word = "tainted", .restore = restore_taint},
                 {.word = "reached", .restore = restore_milestones}};
    struct str word = STR_NONE;
    str_split(&line, ' ', &word);
    if (str_is(word, "process"))
        keep_latest(&reading->lines.processes, line);
    if (str_is(word, "call"))
        keep_latest(&reading->lines.calls, line);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (str_is(word, kinds[i].word))
            kinds[i].restore(reading->sandbox, line);
}

bool journal_file_open(struct journal_file *file, int fd, struct sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct reading reading = {.sandbox = sandbox};
    *file = (struct journal_file){.fd = fd, .rewrite_at = GROWTH_ALLOWED};
    bool is_whole = read_memory_file(fd, &text) == 0 && str_starts(buf_str(&text), STR(JOURNAL_HEADER));
    if (is_whole) {
        marks_done(&sandbox->marks);
        /* A crash may have cut the last line short. */
        file->size = (const char *)memrchr(text.data, '\n', text.len) + 1 - text.data;
        (void)!ftruncate(fd, file->size);
        for (struct str rest = str_head(buf_str(&text), (size_t)file->size), line;
             str_split(&rest, '\n', &line);)
            read_line(&reading, line);
        journal_restore_processes(sandbox, &reading.lines);
        journal_lines_done(&reading.lines);
    }
    sandbox->journal.is_kept = fd >= 0;
    return is_whole;
}

static bool write_at(const struct journal_file *file, struct str text, off_t offset)
{
    return pwrite(file->fd, text.ptr, text.len, offset) == (ssize_t)text.len;
}

static void give_up(struct journal_file *file)
{
    (void)!ftruncate(file->fd, 0);
    file->size = 0;
}

/* The state goes first to the end, so that it is there while the start is being overwritten. */
static void rewrite(struct journal_file *file, struct sandbox *sandbox)
{
    struct buf *lines = &sandbox->journal.lines;
    const struct group *group;
    off_t header = strlen(JOURNAL_HEADER);
    journal_add_calls(sandbox, true);
    MAP_FOREACH (group, &sandbox->groups)
        journal_add_process(sandbox, group);
    marks_add_lines(sandbox);
    walks_add_lines(sandbox);
    copies_add_lines(sandbox);
    holdings_add_journal_lines(sandbox);
    JOURNAL_ADD(&sandbox->journal, "reached %u", sandbox->milestones);
    JOURNAL_ADD(&sandbox->journal, "born %" PRId64, sandbox->born);
    struct str state = buf_str(lines);
    off_t size = header + (off_t)state.len;
    bool is_written = !lines->failed && (!file->size || write_at(file, state, file->size));
    if (is_written && (!file->size || size <= file->size)) {
        is_written = write_at(file, state, header) && ftruncate(file->fd, size) == 0 &&
                     write_at(file, STR(JOURNAL_HEADER), 0);
        file->size = size;
    } else {
        file->size += (off_t)state.len;
    }
    file->rewrite_at = file->size + 2 * size + GROWTH_ALLOWED;
    if (!is_written)
        give_up(file);
    buf_done(lines);
    lines->failed = false;
}

void journal_file_flush(struct journal_file *file, struct sandbox *sandbox)
{
    struct buf *lines = &sandbox->journal.lines;
    journal_add_calls(sandbox, false);
    if (!lines->len && !lines->failed)
        return;
    if (file->size && !lines->failed && write_at(file, buf_str(lines), file->size))
        file->size += (off_t)lines->len;
    else if (file->size)
        give_up(file);
    buf_done(lines);
    lines->failed = false;
    if (file->size > file->rewrite_at)
        rewrite(file, sandbox);
}

void journal_file_repair(struct journal_file *file, struct sandbox *sandbox)
{
    journal_file_flush(file, sandbox);
    if (sandbox->journal.is_kept && !file->size)
        rewrite(file, sandbox);
}

void journal_file_close(struct journal_file *file, struct sandbox *sandbox)
{
    journal_file_flush(file, sandbox);
    if (sandbox->journal.is_kept)
        closep(&file->fd);
    sandbox->journal.is_kept = false;
}

void journal_add_legacy(struct sandbox *sandbox, struct buf *out)
{
    struct journal own = sandbox->journal;
    const struct group *group;
    sandbox->journal = (struct journal){.is_kept = true, .lines = *out};
    copies_add_lines(sandbox);
    marks_add_lines(sandbox);
    holdings_add_owed_lines(sandbox);
    MAP_FOREACH (group, &sandbox->groups)
        if (group->flags & GROUP_TAINTED)
            JOURNAL_ADD(&sandbox->journal, "tainted %d", group->process->pid);
    JOURNAL_ADD(&sandbox->journal, "reached %u", sandbox->milestones);
    *out = sandbox->journal.lines;
    sandbox->journal = own;
}

void journal_file_inherit(struct journal_file *file, struct sandbox *sandbox, struct str legacy,
                          bool only_copies)
{
    struct reading reading = {.sandbox = sandbox};
    for (struct str line; str_split(&legacy, '\n', &line);)
        if (!only_copies || str_starts(line, STR("copy ")))
            read_line(&reading, line);
    journal_lines_done(&reading.lines);
    journal_file_flush(file, sandbox);
    if (sandbox->journal.is_kept)
        rewrite(file, sandbox);
}
