/* Cuts a network namespace off, with traffic-control filters that drop every packet. Setting a link down
 * would lose its routes, and netstack never reads from such a link again. */
#pragma once

#include "base/common.h"

/* Each is made and lifted without regard to the other. The values are the filters' priorities. */
enum cut_kind { CUT_WHILE_ACTING = 11, CUT_ISOLATION = 12 };

/* `owner` is any number but 0. On failure, some links may have been cut. */
int cut_make(int namespace, enum cut_kind kind, uint32_t owner);
/* Whoever owns it. Succeeds too if there is none. */
int cut_lift(int namespace, enum cut_kind kind);
bool cut_exists(int namespace, enum cut_kind kind, uint32_t owner);
/* The host's kernel would go on sending what a dead process left in its TCP sockets. */
void cut_discard_unsent(int namespace);
