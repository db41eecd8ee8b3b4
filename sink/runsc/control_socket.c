#include "runsc/control_socket.h"

#include <limits.h>
#include <signal.h>

#include "base/json.h"

#define REQUEST(method) "{\"method\":\"" method "\",\"arg\":{}}"

struct str control_socket_freezing(enum freezing which, size_t name)
{
    static const char *const requests[][FREEZING_NAMES] = {
        [FREEZE] = {REQUEST("Lifecycle.Pause"), REQUEST("containerManager.Pause")},
        [THAW] = {REQUEST("Lifecycle.Resume"), REQUEST("containerManager.Resume")}};
    return str_of(requests[which][name]);
}

void control_socket_add_kill(struct buf *out, struct str container, int32_t pid)
{
    JSON_AUTO json_t *request =
        json_pack("{ss,s{so,si,si}}", "method", "containerManager.Signal", "arg", "CID",
                  json_text(str_head(container, NAME_MAX)), "Signo", SIGKILL, "PID", pid);
    json_add(out, request);
}
