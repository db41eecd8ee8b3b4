/* Reads one sandbox's events as behaviours, which are what a baseline counts. */
#pragma once

#include "track/sandbox.h"

#define BEHAVIOURS_PER_EVENT 6
#define RECENT_FILES 4

struct behaviour {
    enum anomaly_kind kind;
    struct str name;  /* tells it from others of its kind; may be empty */
    struct str value; /* what to show of this instance */
};

/* Their texts last until the next event. */
struct behaviours {
    struct behaviour items[BEHAVIOURS_PER_EVENT];
    size_t count;
    char path[PATH_MAX], text[320], port[8];
};

struct conduct {
    struct fading_map written;   /* by path: see files.c */
    struct fading_map detached;  /* by pid */
    struct map ports, strangers; /* that it listens on; endpoints that it has tried, where it does not */
    struct touch {
        uint64_t path, stem, suffix;
        bool is_write, has_usual_suffix, is_source;
        char ending[12];
    } recent[RECENT_FILES];
    unsigned touches, replaced;
    int32_t decoding_parent,
        obeying_parent; /* of the last decoder that wrote to a pipe, and shell that read one */
    struct {
        int32_t pid;
        uint64_t name;
    } program_read; /* if the last file read was a system program: by whom, and which */
};

void conduct_observe(struct conduct *conduct, const struct event *event, struct behaviours *ret);
void conduct_done(struct conduct *conduct);

/* What follows is shared by conduct.c and files.c. */

void behaviours_add(struct behaviours *behaviours, enum anomaly_kind kind, struct str name, struct str value);
/* The first part of the path that is hidden, and not as tools hide theirs; or missing. */
struct str conduct_hidden_part(const struct reserved *reserved, struct str path);
/* Its file's name, without a version. */
struct str conduct_program_name(struct str path);

enum provenance { FROM_IMAGE, FROM_INSTALLER, FROM_JOB, FROM_DECODER, FROM_SYSTEM_PROGRAM };

void conduct_observe_file(struct conduct *conduct, const struct event *event, struct behaviours *ret);
/* The program's stdout is about to be filled. */
void conduct_note_output(struct conduct *conduct, const struct program *program, enum provenance provenance);
enum provenance conduct_provenance(const struct conduct *conduct, struct str path);
