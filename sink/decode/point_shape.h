/* The one shape that every trace point is decoded into. Its text lives in the packet, or in an arena. */
#pragma once

#include "base/str.h"

#define POINT_ARGS 6

enum point_kind {
    POINT_IGNORED, /* a type that we do not know or have no use for */
    POINT_START,
    POINT_CLONE,
    POINT_EXEC,
    POINT_PROCESS_EXIT,
    POINT_THREAD_EXIT,
    POINT_RAW,
    POINT_SYSCALL,
};

struct str_list {
    const struct str *items;
    size_t count;
};

/* What sentry/execve says of the new program. Old versions leave out all but the path and mode. */
struct exec_facts {
    struct str typed_path, sha256;
    bool has_layers, upper_layer, lower_layer;
    int64_t inode, ctime;
    struct stdio_facts {
        struct str path;
        uint32_t family; /* of a socket */
        struct str peer_ip;
        uint16_t peer_port;
    } stdio[3];
};

struct point {
    enum point_kind kind;
    unsigned type;    /* the syscall */
    uint32_t dropped; /* the sender's running count */
    int64_t time;
    int32_t tid, pid, ppid;
    uint32_t uid, gid;
    bool has_credentials, is_exit, has_fd;
    int32_t fd;
    int64_t result; /* or minus errno */
    /* A raw point's six arguments, or the numbers that point.c lists for the message. */
    int64_t args[POINT_ARGS];
    struct str container, fd_path, path, address;
    struct str_list argv, env;
    const struct exec_facts *exec;
};
