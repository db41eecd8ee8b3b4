/* The numbers are those of schema/points.proto. A member that is out of order, unknown or damaged is never
 * taken, and what is left over spoils the skim. */
#include "decode/skim.h"

#define VARINT_LIMIT 10
#define VARINT_TAG(member) ((member) << 3)
#define BYTES_TAG(member) ((member) << 3 | 2)

#define MESSAGE_RAW 6
#define LAST_MEMBER 10

static const struct plan {
    bool is_skimmed;
    uint8_t args[POINT_ARGS]; /* the members that point.c names */
    uint16_t narrow;          /* a bit for each of them that has only 32 */
} plans[] = {
    [MESSAGE_RAW] = {.is_skimmed = true, .args = {5, 6, 7, 8, 9, 10}},
    [8] = {.is_skimmed = true},                                                /* close */
    [9] = {.is_skimmed = true, .args = {6, 8}},                                /* read */
    [18] = {.is_skimmed = true, .args = {6, 7}, .narrow = 1 << 6},             /* fcntl */
    [34] = {.is_skimmed = true, .args = {6, 8}},                               /* write */
    [36] = {.is_skimmed = true, .args = {8, 9, 7}, .narrow = 1 << 8 | 1 << 9}, /* mmap */
};

static inline uint64_t take_number(struct str *rest, unsigned member)
{
    const unsigned char *bytes = (const unsigned char *)rest->ptr;
    uint64_t number = 0;
    if (!rest->len || bytes[0] != VARINT_TAG(member))
        return 0;
    for (size_t i = 1, most = MIN(rest->len - 1, VARINT_LIMIT); i <= most; i++) {
        number |= (uint64_t)(bytes[i] & 0x7f) << 7 * (i - 1);
        if (bytes[i] < 0x80) {
            *rest = (struct str){rest->ptr + i + 1, rest->len - i - 1};
            return number;
        }
    }
    return 0;
}

/* Only those whose length takes one byte. */
static inline struct str take_bytes(struct str *rest, unsigned member)
{
    const unsigned char *bytes = (const unsigned char *)rest->ptr;
    if (rest->len < 2 || bytes[0] != BYTES_TAG(member) || bytes[1] >= 0x80 || bytes[1] > rest->len - 2)
        return STR_NONE;
    struct str taken = {rest->ptr + 2, bytes[1]};
    *rest = (struct str){taken.ptr + taken.len, rest->len - 2 - taken.len};
    return taken;
}

static inline bool take_context(struct str *rest, struct point *point)
{
    struct str context = take_bytes(rest, 1);
    point->time = (int64_t)take_number(&context, 1);
    point->tid = (int32_t)take_number(&context, 2);
    point->pid = (int32_t)take_number(&context, 4);
    (void)take_number(&context, 5);
    point->container = str_or(take_bytes(&context, 6), STR(""));
    struct str credentials = take_bytes(&context, 7);
    point->has_credentials = credentials.ptr != NULL;
    point->uid = point->gid = 0;
    point->ppid = 0;
    return !context.len && !credentials.len && point->tid && point->pid;
}

static inline bool take_success(struct str *rest, struct point *point)
{
    struct str exit = take_bytes(rest, 2);
    point->is_exit = exit.ptr != NULL;
    point->result = (int64_t)take_number(&exit, 1);
    return !exit.len;
}

static inline bool take_args(struct str rest, const struct plan *plan, unsigned first, struct point *point)
{
    uint64_t numbers[LAST_MEMBER + 1] = {0};
    for (unsigned member = first; rest.len && member <= LAST_MEMBER; member++) {
        numbers[member] = take_number(&rest, member);
        if (numbers[member] > INT32_MAX && plan->narrow >> member & 1)
            return false;
    }
    for (size_t i = 0; i < POINT_ARGS; i++)
        point->args[i] = (int64_t)numbers[plan->args[i]];
    return !rest.len;
}

bool skim(unsigned message, struct str body, struct point *ret, uint64_t *ret_sysno)
{
    bool is_raw = message == MESSAGE_RAW;
    if (message >= COUNT(plans) || !plans[message].is_skimmed || !take_context(&body, ret) ||
        !take_success(&body, ret))
        return false;
    ret->kind = is_raw ? POINT_RAW : POINT_SYSCALL;
    ret->has_fd = !is_raw;
    *ret_sysno = take_number(&body, is_raw ? 4 : 3);
    ret->fd = is_raw ? -1 : (int32_t)take_number(&body, 4);
    ret->fd_path = is_raw ? STR_NONE : str_or(take_bytes(&body, 5), STR(""));
    ret->path = ret->address = STR_NONE;
    ret->argv = ret->env = (struct str_list){0};
    ret->exec = NULL;
    return take_args(body, &plans[message], is_raw ? 5 : 6, ret);
}
