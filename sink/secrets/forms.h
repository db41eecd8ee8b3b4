/* The texts to look for, in place of values: each as it is, as secrets/escapes.h would decode it, and
 * encoded. */
#pragma once

#include "secrets/values.h"

/* So many consecutive bytes of a value's secret part give it away. */
#define TELLING_LENGTH 16
#define LONGEST_TELLING_FORM (2 * TELLING_LENGTH)

/* Its offsets are into the text of all forms. */
struct form {
    uint32_t start, end, secret_start, secret_end;
    uint32_t telling_length;
    const struct secret *value;
};

struct forms {
    struct buf text;
    struct buf items; /* of struct form, in the order of their text */
};

void forms_add(struct forms *forms, const struct secret *value, bool with_encodings);
void forms_done(struct forms *forms);
