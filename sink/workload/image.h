/* Engines and people spell one image in many ways. */
#pragma once

#include "base/buf.h"

/* Appends each, with a NUL after it: with and without the tag, the digest, and what Docker Hub implies.
 * `tag` and `digest` may be missing. */
void image_add_spellings(struct buf *out, struct str repository, struct str tag, struct str digest);
