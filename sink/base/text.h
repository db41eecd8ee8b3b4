/* Makes untrusted bytes safe for each place where they are shown. */
#pragma once

#include "base/buf.h"

/* Valid UTF-8 with no NUL. */
bool text_is_clean(struct str text);
/* Invalid bytes and NULs become U+FFFD. */
void text_add_clean(struct buf *out, struct str text);
/* The same, but each is followed by the byte in hex, so that texts which differ still do. Do not apply it
 * twice. */
void text_add_distinct(struct buf *out, struct str text);
/* With an escape for all that is not ASCII. Returns false if there was no such thing. */
bool text_add_spelled(struct buf *out, struct str text);
/* For terminals and logs: control characters, direction overrides and invalid bytes become escapes. */
void text_add_printable(struct buf *out, struct str text);
void text_add_html(struct buf *out, struct str text);
/* One CSV cell, which a spreadsheet will not take for a formula. It has the same escapes, and so a backslash
 * is doubled. */
void text_add_csv(struct buf *out, struct str text);
/* JSON text, with an escape for each character that a terminal would act on. */
void text_add_json(struct buf *out, struct str json);
/* As a shell would take it for one argument. */
void text_add_shell_word(struct buf *out, struct str text);
/* A YAML scalar that reads back as exactly this text, in block or flow context. */
void text_add_yaml(struct buf *out, struct str text);
/* In a terminal's columns, once the process has a UTF-8 locale. */
size_t text_width(struct str text);

/* Finds what a misspelt word was meant to be: offer each candidate, then read `best`. */
struct suggestion {
    struct str word;
    const char *best;
    size_t distance;
    char hint[160];
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* "; did you mean 'x'?", or "". */
const char *suggestion_hint(struct suggestion *suggestion);
