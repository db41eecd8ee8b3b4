/* JSON-RPC messages, as the bytes that were sent. What the proxy does not know, it must pass on unchanged. */
#pragma once

#include "base/json.h"

enum { RPC_PARSE_ERROR = -32700, RPC_INVALID_REQUEST = -32600, RPC_INTERNAL_ERROR = -32603 };

/* The parts of a message that say what it is. They borrow from its text. */
struct rpc_message {
    struct str text;
    struct str id; /* as JSON; missing if it is not there, or is null */
    struct str method, params;
};

/* Appends to `out` the line's message, or those of its batch. -EINVAL if it is neither. */
int rpc_split(struct str line, struct buf *out, bool *is_batch);
/* The JSON of an object's member, or STR_NONE. */
struct str rpc_member(struct str object, const char *name);
bool rpc_has_method(const struct rpc_message *message, const char *method);
/* The same for all ways of writing one id. NULL if it is not a string or a number; else free it. */
char *rpc_key_of(struct str id);

/* How a request is told that it has failed. A model reads a tool's result, and may never see an error. */
enum rpc_failure { FAILS_WITH_ERROR, FAILS_WITH_RESULT, FAILS_WITH_TYPED_RESULT };
enum rpc_failure rpc_failure_for(const struct rpc_message *request);
/* `key` may be NULL. */
void rpc_add_failure(struct buf *out, const char *key, enum rpc_failure how, int code, struct str reason);
/* Appends a redacted message. Base64 that has a marker in it would make a client refuse the whole. */
void rpc_add_redacted(struct buf *out, struct str text);
