#include "runsc/state_file.h"

/* The length of the string that `text` starts with, quotes and all, or 0 if it does not end. */
static size_t string_length(struct str text)
{
    for (size_t at = 1; at < text.len; at += text.ptr[at] == '\\' ? 2 : 1)
        if (text.ptr[at] == '"')
            return at + 1;
    return 0;
}

/* Takes the text up to the next ':', ',' or closing bracket that is outside any string or bracket. Returns
 * that character, or 0 if there is none. */
static char take_value(struct str *rest, struct str *ret)
{
    size_t depth = 0;
    for (size_t at = 0; at < rest->len; at++) {
        char c = rest->ptr[at];
        if (c == '"') {
            size_t len = string_length(str_skip(*rest, at));
            if (!len)
                return 0;
            at += len - 1;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if (depth && (c == '}' || c == ']')) {
            depth--;
        } else if (!depth && (c == ':' || c == ',' || c == '}' || c == ']')) {
            *ret = str_trim(str_head(*rest, at));
            *rest = str_skip(*rest, at + 1);
            return c;
        }
    }
    return 0;
}

static struct str unquoted(struct str value)
{
    bool is_string = str_starts(value, STR("\"")) && string_length(value) == value.len;
    return is_string ? (struct str){value.ptr + 1, value.len - 2} : STR_NONE;
}

/* Sets each of `values` whose name is a member of the object. */
static int find_members(struct str object, const char *const *names, struct str *values, size_t count)
{
    object = str_trim(object);
    if (!str_starts(object, STR("{")))
        return -EAGAIN;
    object = str_skip(object, 1);
    if (str_is(str_trim(object), "}"))
        return 0;
    for (char end = ','; end != '}';) {
        struct str name, value;
        if (end != ',' || take_value(&object, &name) != ':' || !(end = take_value(&object, &value)))
            return -EAGAIN;
        for (size_t i = 0; i < count; i++)
            if (str_is(unquoted(name), names[i]))
                values[i] = value;
    }
    return object.len ? -EAGAIN : 0;
}

static pid_t pid_in(struct str value)
{
    int64_t pid;
    return str_to_int(value, &pid) < 0 || pid < 0 || pid > INT32_MAX ? 0 : (pid_t)pid;
}

int state_file_scan(struct str text, struct container_state *ret)
{
    enum { ID, STATUS, SANDBOX, GOFER, MEMBER_COUNT };
    static const char *const names[] = {
        [ID] = "id", [STATUS] = "status", [SANDBOX] = "sandbox", [GOFER] = "goferPid"};
    static const char *const statuses[] = {
        [CONTAINER_RUNNING] = "running", [CONTAINER_PAUSED] = "paused", [CONTAINER_STOPPED] = "stopped"};
    enum { PID, CONTROL_SOCKET, OLDER_CONTROL_SOCKET };
    static const char *const sandbox_names[] = {
        [PID] = "pid", [CONTROL_SOCKET] = "controlSocketPath", [OLDER_CONTROL_SOCKET] = "control_address"};
    struct str values[MEMBER_COUNT] = {0}, of_sandbox[COUNT(sandbox_names)] = {0};
    TRY(find_members(text, names, values, MEMBER_COUNT));
    bool has_sandbox = find_members(values[SANDBOX], sandbox_names, of_sandbox, COUNT(of_sandbox)) == 0;
    *ret = (struct container_state){.id = unquoted(values[ID]),
                                    .pid = has_sandbox ? pid_in(of_sandbox[PID]) : 0,
                                    .gofer = pid_in(values[GOFER]),
                                    .overrides_flags = str_contains(text, STR("\"dev.gvisor.flag."))};
    struct str socket = unquoted(str_or(of_sandbox[CONTROL_SOCKET], of_sandbox[OLDER_CONTROL_SOCKET]));
    ret->control_socket = str_starts(socket, STR("/")) ? socket : STR_NONE;
    for (enum container_status status = CONTAINER_RUNNING; status < COUNT(statuses); status++)
        if (str_is(unquoted(values[STATUS]), statuses[status]))
            ret->status = status;
    return 0;
}
