#pragma once

/* From Linux 6.12, a thread that asks for short turns is run soon after it wakes, with no greater share of
 * the processor. Its children do not inherit that. A policy or a raised priority that the operator chose is
 * left alone. */
void ask_for_short_turns(void);
