/* The link between supervisor and worker. Neither ever blocks on it. A worker may be compromised: it names a
 * sandbox only by the token that it was given, and its messages are a header and a little plain text. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "base/json.h"

#define MESSAGE_SIZE_LIMIT (160 * KIB)

enum message_type {
    /* To the worker. Their text is JSON. */
    TO_WORKER_FILES,     /* with files_export's descriptor */
    TO_WORKER_SANDBOX,   /* it exists, or its identity is now known; with its journal, and `number` is an enum
                            journal_origin */
    TO_WORKER_STREAM,    /* with a connection to read; `number` is the cause of the gap before it, or -1 */
    TO_WORKER_WITNESS,   /* `number` is an enum network_view; with the packet socket, if there is one */
    TO_WORKER_GAP,       /* `number` is the cause; token 0 is the host */
    TO_WORKER_VIOLATION, /* `number` is the kind */
    TO_WORKER_ACTING,    /* the action `number` has begun */
    TO_WORKER_OUTCOME,   /* `number` is the action */
    TO_WORKER_CONTAINER, /* with the describer's output; with neither that nor a failure, runsc knows of none
                          */
    TO_WORKER_LISTING,   /* with the output of `runsc trace procfs`, if there is any; the payload is when that
                            began */
    TO_WORKER_ENDED,     /* the last word on that token */
    TO_WORKER_SYNCED, /* every sandbox that still exists has been named; `number` is why others were missed */
    TO_WORKER_RESEND,
    TO_WORKER_FLUSH,    /* to be answered once all that is queued for the store has been committed */
    TO_WORKER_STOP,     /* `number` is true if no other worker will follow */
    TO_WORKER_DIALLED,  /* with the connection, or else `number` is an errno; the token is the request's */
    TO_WORKER_CALL,     /* a client's word on a call, as link/call.h describes; `number` is the client */
    TO_WORKER_QUESTION, /* a client's, as link/question.h describes; `number` is the client */
    TO_WORKER_POLICIES, /* `number` is the client that asks which apply */
    TO_WORKER_PID_LIST, /* asks for the processes of the calls that are to be killed; `number` is repeated in
                             the replies, and the payload is true if the sandbox is frozen */

    /* To the supervisor. */
    TO_SUPERVISOR_READY,
    TO_SUPERVISOR_ACT,      /* `number` is the action */
    TO_SUPERVISOR_DESCRIBE, /* the text is a line for the describer, and a container's id; `number` is
                               repeated in the reply */
    TO_SUPERVISOR_LIST,
    TO_SUPERVISOR_DRAINED,
    TO_SUPERVISOR_FLUSHED,
    TO_SUPERVISOR_DIAL,      /* the text is the path of an output's unix socket */
    TO_SUPERVISOR_ANSWER,    /* for the client `number`; the text is passed on unread */
    TO_SUPERVISOR_VICTIMS,   /* the text is a container's id, a NUL, and pids as int32_t */
    TO_SUPERVISOR_COUNTED,   /* there are no more; with any text, others have been lost track of */
    TO_SUPERVISOR_CALL_OVER, /* the text is the key, as an int64_t, of a call that needs its lease no more */
    TO_SUPERVISOR_PROBES,    /* the text is as link/call.h describes */
    MESSAGE_TYPE_COUNT
};

/* Where a sandbox's past is. */
enum journal_origin {
    JOURNAL_IS_NEW, /* it has none */
    JOURNAL_IS_KEPT,
    JOURNAL_IN_STORE /* it was handed over by a program that kept no journals */
};

struct message {
    enum message_type type;
    int32_t number;
    int64_t token;
    struct str text;
    int fd; /* -1 for none; a handler that keeps it must steal it */
};

/* Fails if the bytes are not a message. */
int message_parse(struct str bytes, struct message *ret);

/* NULL says that the other end has gone, and is the last call. */
typedef void message_handler(void *context, struct message *message);

struct channel;

/* Takes the descriptor. Descriptors that arrive are discarded unless `accepts_descriptors`. */
int channel_open(uv_loop_t *loop, int fd, bool accepts_descriptors, message_handler *handler, void *context,
                 struct channel **ret);
/* Queues what cannot be sent at once; a descriptor is only borrowed. If a message cannot be queued, the
 * channel is broken, since the two sides would disagree. A NULL channel discards it. */
void channel_send(struct channel *channel, const struct message *message);
/* Takes `payload`, which may be NULL. */
void channel_send_json(struct channel *channel, struct message message, json_t *payload);
void channel_close(struct channel *channel);

/* For a thread with no loop, on a socket of its own: sends the request, and waits for the reply that has its
 * token. The reply has no text; its descriptor is the caller's. */
int channel_call(int fd, const struct message *request, int64_t timeout, struct message *ret);

#define MESSAGE(kind, its_token, its_number)                                                                 \
    ((struct message){.type = (kind), .number = (int32_t)(its_number), .token = (its_token), .fd = -1})
#define MESSAGE_WITH_FD(kind, its_token, its_fd)                                                             \
    ((struct message){.type = (kind), .token = (its_token), .fd = MAX((its_fd), -1)})
