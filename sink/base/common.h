/* Conventions for all of sandwatch: errors are negative errno values, `ret` outputs are written only on
 * success, `_free` releases an object and `_done` its contents, and both accept NULL or half-built ones. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines NAMEp, for CLEANUP(NAMEp). */
#define DEFINE_CLEANUP(type, name)                                                                           \
    static inline void name##p(__typeof__(type) *pointer)                                                    \
    {                                                                                                        \
        if (*pointer)                                                                                        \
            (void)name(*pointer);                                                                            \
    }

/* Hands ownership over: yields the pointer and clears it. */
#define STEAL(pointer)                                                                                       \
    ({                                                                                                       \
        __typeof__(pointer) stolen_ = (pointer);                                                             \
        (pointer) = NULL;                                                                                    \
        stolen_;                                                                                             \
    })

/* Passes a callee's failure on to our caller. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        int status_ = (call);                                                                                \
        if (status_ < 0)                                                                                     \
            return status_;                                                                                  \
    } while (0)

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

static inline void closep(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}
