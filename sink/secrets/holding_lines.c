/* Holdings as lines of text: see secrets/holdings.h. */
#include <stdarg.h>
#include <stdio.h>

#include "secrets/holdings.h"
#include "track/marks.h"

#define WORD_LIMIT 3
#define ALIASES_LIMIT (16 * KIB)

void line_add(struct buf *out, const struct str *words, size_t count, const char *format, ...)
{
    char start[96];
    va_list args;
    va_start(args, format);
    vsnprintf(start, sizeof start, format, args);
    va_end(args);
    buf_puts(out, start);
    for (size_t i = 0; i < count; i++)
        journal_add_word(out, words[i]);
    buf_add_char(out, '\n');
}

void line_add_value(struct buf *out, const struct secret *value)
{
    line_add(out, LINE_WORDS(value->name, value->source, value->text), "value %zu %zu", value->secret_start,
             value->secret_end);
}

struct line {
    int64_t numbers[2];
    struct str words[WORD_LIMIT], container;
    struct buf rooms[WORD_LIMIT];
};

static void line_done(struct line *line)
{
    for (size_t i = 0; i < WORD_LIMIT; i++)
        buf_done(&line->rooms[i]);
}

static bool line_parse(struct str text, size_t numbers, struct line *line)
{
    if (!journal_take_numbers(&text, line->numbers, numbers))
        return false;
    for (size_t i = 0; i < WORD_LIMIT; i++) {
        journal_take_word(&text, &line->rooms[i]);
        line->words[i] = buf_str(&line->rooms[i]);
    }
    return true;
}

/* Each returns true if the line is news that is not kept in some other way. */
static bool read_value(struct holdings *holdings, const struct line *line)
{
    holdings_add_value(holdings, &(struct secret){.name = line->words[0],
                                                  .source = line->words[1],
                                                  .text = line->words[2],
                                                  .secret_start = (size_t)line->numbers[0],
                                                  .secret_end = (size_t)line->numbers[1]});
    return false;
}

static bool read_file_line(struct holdings *holdings, const struct line *line)
{
    struct secret_file *file = holdings_file(holdings, line->words[0], line->words[1]);
    enum standing standing = (uint64_t)line->numbers[0] % (STANDING_UNREAD + 1);
    if (!file)
        return false;
    bool is_news = file->standing != standing || file->changed != line->numbers[1];
    file->standing = standing;
    file->changed = line->numbers[1];
    file->request = file->request == FILE_ASKED ? FILE_AT_REST : file->request;
    if (standing != STANDING_UNREAD)
        holdings_settle_readers(file);
    return is_news;
}

static bool add_once(struct buf *texts, struct str text)
{
    for (struct str rest = buf_str(texts), known; str_split(&rest, '\0', &known);)
        if (str_equal(known, text))
            return false;
    if (texts->len + text.len > ALIASES_LIMIT)
        return false;
    buf_printf(texts, "%.*s%c", STR_ARG(text), '\0');
    return true;
}

static bool read_alias(struct holdings *holdings, const struct line *line)
{
    struct secret_file *file = holdings_file(holdings, line->words[0], line->words[1]);
    return file && add_once(&file->aliases, line->words[2]);
}

static bool read_folder(struct holdings *holdings, const struct line *line)
{
    return add_once(&holdings->folders, line->words[0]);
}

static void note_added(struct holdings *holdings, struct str name, bool is_held)
{
    if (!holdings->added)
        holdings->added = json_object();
    if (is_held || !json_object_getn(holdings->added, name.ptr, name.len))
        holdings->has_overflowed |=
            json_object_setn(holdings->added, name.ptr, name.len, json_boolean(is_held)) < 0;
}

static bool read_added(struct holdings *holdings, const struct line *line)
{
    note_added(holdings, line->words[0], true);
    return true;
}

static bool read_surveyed(struct holdings *holdings, const struct line *line)
{
    return map_put_number(&holdings->surveys, lasting_hash(line->words[0]), SURVEY_DONE) == 0;
}

static bool read_overflowed(struct holdings *holdings, const struct line *line)
{
    return holdings->has_overflowed = true;
}

static bool read_variable(struct holdings *holdings, const struct line *line)
{
    holdings_take_variable(holdings, line->container, line->words[0]);
    return false;
}

void holdings_read_lines(struct holdings *holdings, struct str lines, struct str container)
{
    static const struct {
        const char *word;
        size_t numbers;
        bool (*read)(struct holdings *holdings, const struct line *line);
    } kinds[] = {
        {.word = "value", .numbers = 2, .read = read_value},
        {.word = "file", .numbers = 2, .read = read_file_line},
        {.word = "alias", .read = read_alias},
        {.word = "folder", .read = read_folder},
        {.word = "added", .read = read_added},
        {.word = "surveyed", .read = read_surveyed},
        {.word = "overflowed", .read = read_overflowed},
        {.word = "variable", .read = read_variable},
    };
    for (struct str text; str_split(&lines, '\n', &text);) {
        CLEANUP(line_done) struct line line = {.container = container};
        struct str rest = text, word = STR_NONE;
        str_split(&rest, ' ', &word);
        for (size_t i = 0; i < COUNT(kinds); i++)
            if (str_is(word, kinds[i].word) && line_parse(rest, kinds[i].numbers, &line) &&
                kinds[i].read(holdings, &line))
                JOURNAL_ADD(&holdings->memory, "%.*s", STR_ARG(text));
    }
}

void holdings_remember_file(struct holdings *holdings, const struct secret_file *file)
{
    line_add(&holdings->memory.lines, LINE_WORDS(file->container, file->path), "file %u %" PRId64,
             file->standing, file->changed);
}

static void add_file_lines(struct holdings *holdings, const struct secret_file *file)
{
    if (file->standing != STANDING_UNREAD && file->request == FILE_AT_REST)
        holdings_remember_file(holdings, file);
    for (struct str rest = buf_str(&file->aliases), alias; str_split(&rest, '\0', &alias);)
        line_add(&holdings->memory.lines, LINE_WORDS(file->container, file->path, alias), "alias");
}

void holdings_add_memory_lines(struct holdings *holdings)
{
    struct buf *out = &holdings->memory.lines;
    struct value_list values = holdings->values ? values_list(holdings->values) : (struct value_list){0};
    const struct secret_file *file;
    const struct container *container;
    const char *name;
    json_t *is_held;
    for (size_t i = 0; i < values.count; i++)
        line_add_value(out, values.items[i]);
    MAP_FOREACH (file, &holdings->files)
        add_file_lines(holdings, file);
    for (struct str rest = buf_str(&holdings->folders), folder; str_split(&rest, '\0', &folder);)
        line_add(out, LINE_WORDS(folder), "folder");
    json_object_foreach (holdings->added, name, is_held)
        if (json_is_true(is_held))
            line_add(out, LINE_WORDS(str_of(name)), "added");
    MAP_FOREACH (container, &holdings->sandbox->containers)
        if (map_get_number(&holdings->surveys, lasting_hash(container->id)) == SURVEY_DONE)
            line_add(out, LINE_WORDS(container->id), "surveyed");
    if (holdings->has_overflowed)
        line_add(out, NULL, 0, "overflowed");
}

void holdings_journal_file(struct holdings *holdings, struct secret_file *file)
{
    file->is_journalled = true;
    if (holdings->sandbox->journal.is_kept)
        line_add(&holdings->sandbox->journal.lines, LINE_WORDS(file->container, file->path),
                 "wrote %u %" PRId64, file->writer, file->written);
}

void holdings_add_journal_lines(struct sandbox *sandbox)
{
    struct secret_file *file;
    MAP_FOREACH (file, &sandbox->holdings->files)
        if (file->is_journalled)
            holdings_journal_file(sandbox->holdings, file);
    holdings_add_owed_lines(sandbox);
}

void holdings_add_owed_lines(struct sandbox *sandbox)
{
    const char *name;
    json_t *is_held;
    json_object_foreach (sandbox->holdings->added, name, is_held)
        line_add(&sandbox->journal.lines, LINE_WORDS(str_of(name)), "owed");
}

void holdings_restore_wrote(struct sandbox *sandbox, struct str text)
{
    CLEANUP(line_done) struct line line = {0};
    struct secret_file *file =
        line_parse(text, 2, &line) ? holdings_file(sandbox->holdings, line.words[0], line.words[1]) : NULL;
    if (!file)
        return;
    file->writer = (uint64_t)line.numbers[0] % (WRITTEN_OUTSIDE_CALLS + 1);
    file->written = line.numbers[1];
    file->is_journalled = true;
}

void holdings_restore_owed(struct sandbox *sandbox, struct str text)
{
    CLEANUP(line_done) struct line line = {0};
    if (line_parse(text, 0, &line))
        note_added(sandbox->holdings, line.words[0], false);
}
