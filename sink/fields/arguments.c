/* evt.arg.NAME: each call's arguments, under Falco's names and in its notation. */
#include <fcntl.h>
#include <pthread.h>

#include "fields/field.h"

/* The arguments of all of Falco's events. Any other name is a mistake. */
static const char known_names[] =
    " ID action addr arg arg2 arg2_int arg2_str arg3 arg4 arg5 args argument argv aux backlog"
    " cap_effective cap_inheritable cap_permitted cgroups clockid cmd comm container_id core cpu cpu_sys"
    " cpu_usr cq_entries creat_flags cur cwd data desc description dev dir dirfd domain dpid"
    " dqb_bhardlimit dqb_bsoftlimit dqb_btime dqb_curspace dqb_ihardlimit dqb_isoftlimit dqb_itime"
    " dqi_bgrace dqi_flags dqi_igrace egid entries env error euid event_data event_type exe exe_ino"
    " exe_ino_ctime exe_ino_mtime exepath fd fd1 fd2 fd_in fd_out fdin fdlimit fdout fds features filename"
    " first flags gid home how id image img in_fd initval ino interval ip json key last len length level"
    " linkdirfd linkpath loginuid mask max maxevents min_complete mode mountfd msgcontrol name nativeID"
    " newcur newdir newdirfd newfd newmax newpath next nr_args nsems nsops nstype offin offout offset"
    " oldcur olddir olddirfd oldfd oldmax oldpath op opcode operation option optlen optname out_fd path"
    " pathname peer pgft_maj pgft_min pgid pgoffset pid pid_fd pidns_init_start_ts plugin_id pos prot"
    " proto ptid queuelen queuemax queuepct quota_fmt quota_fmt_out quotafilepath ratio reaper_tid request"
    " res res_or_fd resolve resource ret rgid ruid scope sem_flg_0 sem_flg_1 sem_num_0 sem_num_1 sem_op_0"
    " sem_op_1 semflg semid semnum sgid shell sid sig sigmask size source special spid sq_entries"
    " sq_thread_cpu sq_thread_idle status suid tags target target_fd tid timeout to_submit trusted_exepath"
    " tty tuple type uargs uid val vm_rss vm_size vm_swap vpgid vpid vtid whence ";

/* A name applies if the value's bits under `mask` equal `value`. Lists end with a nameless entry. */
struct symbol {
    const char *name;
    int64_t value, mask;
};

/* clang-format off */
#define BIT(name, value) {name, value, value}
#define IS(name, value) {name, value, -1}
#define OPEN_FLAGS(large, directory, direct) { \
    BIT("O_LARGEFILE", large), BIT("O_DIRECTORY", directory), BIT("O_DIRECT", direct), BIT("O_TRUNC", O_TRUNC), \
    BIT("O_SYNC", O_SYNC), BIT("O_NONBLOCK", O_NONBLOCK), BIT("O_EXCL", O_EXCL), BIT("O_DSYNC", O_DSYNC), \
    BIT("O_APPEND", O_APPEND), BIT("O_CREAT", O_CREAT), {"O_RDWR", O_RDWR, O_ACCMODE}, \
    {"O_WRONLY", O_WRONLY, O_ACCMODE}, {"O_RDONLY", O_RDONLY, O_ACCMODE}, BIT("O_CLOEXEC", O_CLOEXEC), \
    BIT("O_TMPFILE", 020000000), {0}}

static const struct symbol open_flags[][16] = {
    [ARCH_X86_64] = OPEN_FLAGS(0100000, 0200000, 040000),
    [ARCH_ARM64] = OPEN_FLAGS(0400000, 040000, 0200000),
};
static const struct symbol modes[] = {
    BIT("S_IXOTH", 01), BIT("S_IWOTH", 02), BIT("S_IROTH", 04), BIT("S_IXGRP", 010), BIT("S_IWGRP", 020),
    BIT("S_IRGRP", 040), BIT("S_IXUSR", 0100), BIT("S_IWUSR", 0200), BIT("S_IRUSR", 0400), BIT("S_ISVTX", 01000),
    BIT("S_ISGID", 02000), BIT("S_ISUID", 04000), {0}};
static const struct symbol exec_flags[] = {
    BIT("EXE_UPPER_LAYER", PROGRAM_UPPER_LAYER), BIT("EXE_FROM_MEMFD", PROGRAM_FROM_MEMFD),
    BIT("EXE_LOWER_LAYER", PROGRAM_LOWER_LAYER), {0}};
static const struct symbol clone_flags[] = {
    BIT("CLONE_FILES", 0x400), BIT("CLONE_FS", 0x200), BIT("CLONE_NEWIPC", 0x8000000), BIT("CLONE_NEWNET", 0x40000000),
    BIT("CLONE_NEWNS", 0x20000), BIT("CLONE_NEWPID", 0x20000000), BIT("CLONE_NEWUTS", 0x4000000),
    BIT("CLONE_PARENT", 0x8000), BIT("CLONE_SIGHAND", 0x800), BIT("CLONE_VM", 0x100), BIT("CLONE_NEWUSER", 0x10000000),
    BIT("CLONE_VFORK", 0x4000), BIT("CLONE_NEWCGROUP", 0x2000000), {0}};
static const struct symbol protections[] = {BIT("PROT_READ", 1), BIT("PROT_WRITE", 2), BIT("PROT_EXEC", 4), {0}};
static const struct symbol domains[] = {
    IS("AF_UNSPEC", 0), IS("AF_LOCAL", 1), IS("AF_UNIX", 1), IS("AF_INET", 2), IS("AF_INET6", 10), IS("AF_KEY", 15),
    IS("AF_ROUTE", 16), IS("AF_NETLINK", 16), IS("AF_PACKET", 17), IS("AF_RDS", 21), IS("AF_CAN", 29), IS("AF_TIPC", 30),
    IS("AF_BLUETOOTH", 31), IS("AF_RXRPC", 33), IS("AF_ALG", 38), IS("AF_VSOCK", 40), IS("AF_XDP", 44), {0}};
static const struct symbol ptrace_requests[] = {
    IS("PTRACE_TRACEME", 0), IS("PTRACE_PEEKTEXT", 1), IS("PTRACE_PEEKDATA", 2), IS("PTRACE_PEEKUSR", 3),
    IS("PTRACE_POKETEXT", 4), IS("PTRACE_POKEDATA", 5), IS("PTRACE_POKEUSR", 6), IS("PTRACE_CONT", 7),
    IS("PTRACE_KILL", 8), IS("PTRACE_SINGLESTEP", 9), IS("PTRACE_GETREGS", 12), IS("PTRACE_SETREGS", 13),
    IS("PTRACE_ATTACH", 16), IS("PTRACE_DETACH", 17), IS("PTRACE_SYSCALL", 24), IS("PTRACE_SETOPTIONS", 0x4200),
    IS("PTRACE_GETREGSET", 0x4204), IS("PTRACE_SETREGSET", 0x4205), IS("PTRACE_SEIZE", 0x4206),
    IS("PTRACE_INTERRUPT", 0x4207), IS("PTRACE_LISTEN", 0x4208), {0}};
static const struct symbol bpf_commands[] = {
    IS("BPF_MAP_CREATE", 0), IS("BPF_MAP_LOOKUP_ELEM", 1), IS("BPF_MAP_UPDATE_ELEM", 2), IS("BPF_MAP_DELETE_ELEM", 3),
    IS("BPF_MAP_GET_NEXT_KEY", 4), IS("BPF_PROG_LOAD", 5), IS("BPF_OBJ_PIN", 6), IS("BPF_OBJ_GET", 7),
    IS("BPF_PROG_ATTACH", 8), IS("BPF_PROG_DETACH", 9), IS("BPF_BTF_LOAD", 18), IS("BPF_LINK_CREATE", 28), {0}};
static const struct symbol fcntl_commands[] = {
    IS("F_DUPFD", F_DUPFD), IS("F_GETFD", F_GETFD), IS("F_SETFD", F_SETFD), IS("F_GETFL", F_GETFL), IS("F_SETFL", F_SETFL),
    IS("F_SETLK", 6), IS("F_SETLKW", 7), IS("F_DUPFD_CLOEXEC", F_DUPFD_CLOEXEC), {0}};
static const struct symbol signals[] = {
    IS("SIGHUP", 1), IS("SIGINT", 2), IS("SIGQUIT", 3), IS("SIGABRT", 6), IS("SIGKILL", 9), IS("SIGUSR1", 10),
    IS("SIGSEGV", 11), IS("SIGUSR2", 12), IS("SIGTERM", 15), IS("SIGCONT", 18), IS("SIGSTOP", 19), {0}};
static const struct symbol users[] = {IS("root", 0), {.name = "<NA>"}, {0}};

/* Below these, a source is a position in the event's args. */
enum source { RESULT = EVENT_ARGS, TRAITS, DESCRIPTOR, NAME, PATH, ARGV0, ARGS, COMM };

static const struct argument {
    const char *types, *name;
    enum source source;
    const struct symbol *symbols;
} arguments[] = {
    {.types = "open openat creat", .name = "fd", .source = DESCRIPTOR},
    {.types = "open openat creat", .name = "name", .source = NAME},
    {.types = "open openat", .name = "flags", .source = 0, .symbols = open_flags[0]},
    {.types = "open openat creat", .name = "mode", .source = 1},
    {.types = "execve execveat", .name = "exe", .source = ARGV0},
    {.types = "execve execveat", .name = "args", .source = ARGS},
    {.types = "execve execveat", .name = "comm", .source = COMM},
    {.types = "execve", .name = "filename", .source = PATH},
    {.types = "execveat", .name = "pathname", .source = PATH},
    {.types = "execve execveat", .name = "flags", .source = TRAITS, .symbols = exec_flags},
    {.types = "clone unshare", .name = "flags", .source = 0, .symbols = clone_flags},
    {.types = "setns", .name = "nstype", .source = 1, .symbols = clone_flags},
    {.types = "procexit", .name = "status", .source = 0},
    {.types = "close read pread readv preadv write pwrite writev pwritev socket connect bind listen accept accept4 dup dup2 dup3 "
     "fcntl mmap", .name = "fd", .source = DESCRIPTOR},
    {.types = "read pread readv preadv write pwrite writev pwritev", .name = "size", .source = 0},
    {.types = "socket socketpair", .name = "domain", .source = 0, .symbols = domains},
    {.types = "socket socketpair", .name = "type", .source = 1},
    {.types = "socket socketpair", .name = "proto", .source = 2},
    {.types = "connect bind", .name = "addr", .source = NAME},
    {.types = "connect accept accept4", .name = "tuple", .source = NAME},
    {.types = "listen", .name = "backlog", .source = 1},
    {.types = "dup dup2 dup3", .name = "oldfd", .source = 0},
    {.types = "dup2 dup3", .name = "newfd", .source = RESULT},
    {.types = "fcntl", .name = "cmd", .source = 0, .symbols = fcntl_commands},
    {.types = "mmap", .name = "prot", .source = 0, .symbols = protections},
    {.types = "mprotect", .name = "prot", .source = 2, .symbols = protections},
    {.types = "chdir chroot", .name = "path", .source = PATH},
    {.types = "inotify_add_watch", .name = "pathname", .source = PATH},
    {.types = "setuid", .name = "uid", .source = 0, .symbols = users},
    {.types = "setgid", .name = "gid", .source = 0, .symbols = users},
    {.types = "setresuid setreuid", .name = "ruid", .source = 0, .symbols = users},
    {.types = "setresuid setreuid", .name = "euid", .source = 1, .symbols = users},
    {.types = "setresuid", .name = "suid", .source = 2, .symbols = users},
    {.types = "setresgid setregid", .name = "rgid", .source = 0, .symbols = users},
    {.types = "setresgid setregid", .name = "egid", .source = 1, .symbols = users},
    {.types = "setresgid", .name = "sgid", .source = 2, .symbols = users},
    {.types = "ptrace", .name = "request", .source = 0, .symbols = ptrace_requests},
    {.types = "ptrace", .name = "pid", .source = 1},
    {.types = "bpf", .name = "cmd", .source = 0, .symbols = bpf_commands},
    {.types = "chmod fchmod", .name = "mode", .source = 1, .symbols = modes},
    {.types = "fchmodat", .name = "mode", .source = 2, .symbols = modes},
    {.types = "kill prlimit", .name = "pid", .source = 0},
    {.types = "kill tkill", .name = "sig", .source = 1, .symbols = signals},
    {.types = "tgkill", .name = "sig", .source = 2, .symbols = signals},
    {.types = "prctl", .name = "option", .source = 0},
    {.types = "seccomp", .name = "op", .source = 0},
    {.types = "ioctl", .name = "request", .source = 1},
    {.types = "mount", .name = "flags", .source = 3},
    {.types = NULL, .name = "res", .source = RESULT},
};
/* clang-format on */

static bool has_word(const char *words, struct str wanted)
{
    for (struct str rest = str_of(words), word; str_split(&rest, ' ', &word);)
        if (str_equal(word, wanted))
            return true;
    return false;
}

static struct type_set types_having[COUNT(arguments)], types_unreported, types_of_gvisor;

static void gather_types(void)
{
    for (unsigned type = 0; type < event_type_count(); type++) {
        if (event_type_is_ours(type))
            continue;
        type_set_add(&types_of_gvisor, type);
        if (!event_types[type].message)
            type_set_add(&types_unreported, type);
    }
    for (size_t i = 0; i < COUNT(arguments); i++) {
        if (!arguments[i].types)
            types_having[i] = types_of_gvisor;
        for (struct str rest = str_of(arguments[i].types), word; str_split(&rest, ' ', &word);)
            if (event_type_find(word) >= 0)
                type_set_add(&types_having[i], (unsigned)event_type_find(word));
    }
}

static const struct type_set *types_of(size_t argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gather_types);
    return &types_having[argument];
}

bool argument_is_known(struct str name)
{
    int64_t position;
    return name.len && (has_word(known_names, name) || str_to_int(name, &position) == 0);
}

void argument_types(struct str name, struct type_set *present, struct type_set *unreported)
{
    *present = (struct type_set){0};
    for (size_t i = 0; i < COUNT(arguments); i++) {
        const struct type_set *types = types_of(i);
        if (str_is(name, arguments[i].name))
            for (size_t word = 0; word < COUNT(present->words); word++)
                present->words[word] |= types->words[word];
    }
    *unreported = str_is(name, "data") ? types_of_gvisor : types_unreported;
    for (size_t word = 0; word < COUNT(present->words); word++)
        unreported->words[word] &= ~present->words[word];
}

static const struct argument *find_argument(const struct lookup *lookup)
{
    for (size_t i = 0; i < COUNT(arguments); i++)
        if (type_set_has(types_of(i), lookup->event->type) &&
            str_is(lookup->argument->text, arguments[i].name))
            return &arguments[i];
    return NULL;
}

static bool number_of(const struct argument *argument, const struct event *event, int64_t *ret)
{
    if (argument->source > DESCRIPTOR || (argument->source == TRAITS && !event->process))
        return false;
    if (argument->source < RESULT)
        *ret = event->args[argument->source];
    else if (argument->source == TRAITS)
        *ret = event->process->program->traits;
    else
        *ret = argument->source == RESULT ? event->result : event->fd;
    return true;
}

static void add_symbols(struct buf *out, const struct symbol *symbols, int64_t number)
{
    size_t start = out->len;
    for (const struct symbol *symbol = symbols; symbol && symbol->name; symbol++)
        if ((number & symbol->mask) == symbol->value && (symbol->mask || out->len == start)) {
            buf_puts(out, out->len > start ? "|" : "");
            buf_puts(out, symbol->name);
        }
    if (out->len == start)
        buf_printf(out, "%" PRId64, symbols == exec_flags ? 0 : number);
}

static bool add_argument(struct buf *out, const struct argument *argument, struct lookup *lookup)
{
    const struct event *event = lookup->event;
    const struct program *program = event->process ? event->process->program : NULL;
    struct str text = STR_NONE;
    int64_t number;
    if (event->file && (argument->source == DESCRIPTOR || argument->source == NAME)) {
        if (argument->source == DESCRIPTOR && field_find(STR("fd.typechar"))->get(lookup))
            buf_printf(out, "<%.*s>", STR_ARG(lookup->result.text));
        file_add_name(out, event->file);
        return true;
    }
    if (number_of(argument, event, &number)) {
        add_symbols(out,
                    argument->symbols == open_flags[0] ? open_flags[event->sandbox->arch] : argument->symbols,
                    number);
        return true;
    }
    if (argument->source == PATH)
        text = event_path(event);
    else if (program && argument->source == ARGV0)
        text = program->argv0;
    else if (program && argument->source == ARGS)
        text = program->args;
    else if (program && argument->source == COMM)
        text = program->name;
    buf_add(out, text);
    return text.ptr != NULL;
}

bool argument_get_text(struct lookup *lookup)
{
    const struct argument *argument = find_argument(lookup);
    CLEANUP(buf_done) struct buf text = {0};
    return argument && add_argument(&text, argument, lookup) && yield_buf(lookup, &text);
}

bool argument_get_number(struct lookup *lookup)
{
    const struct argument *argument = find_argument(lookup);
    return argument && number_of(argument, lookup->event, &lookup->result.number);
}

bool argument_get_all(struct lookup *lookup)
{
    struct buf all = {0};
    for (size_t i = 0; i < COUNT(arguments); i++)
        if (type_set_has(types_of(i), lookup->event->type)) {
            buf_separate(&all, " ");
            buf_printf(&all, "%s=", arguments[i].name);
            if (!add_argument(&all, &arguments[i], lookup))
                buf_puts(&all, "<NA>");
        }
    return yield_buf(lookup, &all);
}

int open_flags_parse(struct str text, enum arch arch, int64_t *ret)
{
    int64_t flags = 0;
    for (struct str name; str_split(&text, '|', &name);) {
        const struct symbol *symbol = open_flags[arch];
        while (symbol->name && !str_is(name, symbol->name))
            symbol++;
        if (!symbol->name)
            return -EINVAL;
        flags |= symbol->value;
    }
    *ret = flags;
    return 0;
}
