/* Turns the paths that a workload was seen to use into patterns that will fit its next run too. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"

/* Which runs something was seen in, counted from 1. */
struct span {
    uint32_t first, last;
};

static inline void span_join(struct span *span, struct span other)
{
    span->first = span->first ? MIN(span->first, other.first) : other.first;
    span->last = MAX(span->last, other.last);
}

/* Text, remembered once. */
struct sighting {
    struct str text;
    struct span runs;
    uint32_t count;
    uint32_t line;     /* in the file that is being extended, or 0 */
    struct str common; /* for a family of names: what they all start with */
};

struct sightings {
    struct arena *arena;
    struct map by_text;
};

/* NULL if memory runs out. */
struct sighting *sightings_add(struct sightings *sightings, struct str text, struct span runs);
struct sighting *sightings_find(const struct sightings *sightings, struct str text);
void sightings_done(struct sightings *sightings);

/* Show it every path with generaliser_study, call generaliser_group, and then ask for patterns. */
struct generaliser {
    uint32_t runs;
    struct sightings tops, families, folders, trees;
};

void generaliser_init(struct generaliser *generaliser, struct arena *arena, uint32_t runs);
void generaliser_study(struct generaliser *generaliser, struct str path, struct span runs);
void generaliser_group(struct generaliser *generaliser);
/* A pattern for this very file, as suits a program. */
void generaliser_add_file(const struct generaliser *generaliser, struct str path, struct buf *out);
/* For folders, first show it each path of one kind again, with generaliser_study_folder. */
void generaliser_study_folder(struct generaliser *generaliser, struct str path, struct span runs);
void generaliser_add_folder(const struct generaliser *generaliser, struct str path, struct buf *out);
void generaliser_forget_folders(struct generaliser *generaliser);
void generaliser_done(struct generaliser *generaliser);
