/* Makes and releases the reference-counted programs and processes of event.h. Each `_new` copies its
 * model's text and takes its own references, and yields NULL if memory runs out. */
#pragma once

#include "track/sandbox.h"

/* `argv` and `env`, if not empty, take the place of the model's argv0, args and environment. */
struct program *program_new(struct sandbox *sandbox, const struct program *model, struct str_list argv,
                            struct str_list env);
struct program *program_unknown(struct sandbox *sandbox);
void program_unref(struct sandbox *sandbox, struct program *program);

struct process *process_new(struct sandbox *sandbox, const struct process *model);
void process_unref(struct sandbox *sandbox, struct process *process);
