#include "secrets/masks.h"

#define SECRET_WORD                                                                                          \
    "(?:passw(?:or)?d|passphrase|secret|token|api[_-]?key|(?:access|account|private)[_-]?key|credentials?)"
/* Our patterns see a NUL between arguments. A space is within one, such as a shell's script. */
#define GAP "[ \\0]"
/* One word of a shell's: quoted and plain pieces, up to a space or an operator. */
#define WORD "(?:\\\\\"[^\\0]*?\\\\\"|\"(?:\\\\.|[^\"\\0])*+\"|'[^'\\0]*+'|\\\\[^\\0]|[^\\s\\0&;|])++"
/* What follows an option: the next argument, whole, or the next word. */
#define VALUE "(?:\\0([^\\0]+)| +(" WORD "))"
#define VALUE_UNLESS_OPTION "(?!" GAP "-)" VALUE
/* The start of an argument that is not a script. */
#define ARGUMENT "(?<!-c|-[a-z]c|-[a-z]{2}c)\\0"
/* An option of one of these programs, within the same command. */
#define OPTION_OF(programs, option) "\\b(?:" programs ")\\b[^;|&\\n]*?" GAP option

/* In each, the last group that takes part is what gets hidden. */
static const char *const default_masks[] = {
    /* NAME=value, and JSON's or YAML's "name": "value" */
    "(?i)" SECRET_WORD "[\\w-]{0,32}\\\\?[\"']?(?:=| ?: ?)(?:(\"(?:\\\\.|[^\"\\0])*+\")(?=\\s*[,}])|(" WORD
    "))",
    "(?i)" ARGUMENT "[\\w.-]{0,64}" SECRET_WORD "[\\w-]{0,32}=([^\\0]+)",
    /* --password value */
    "(?i)" GAP "--?(?:(?:\\w{1,32}[-_]){0,4}" SECRET_WORD
    "|pass|pwd|passin|passout|cookie)" VALUE_UNLESS_OPTION,
    "(?i)" GAP "--(?:pass|pwd|cookie)=(" WORD ")",
    "(?i)" GAP "aws_(?:secret_access_key|session_token)" VALUE,
    /* Headers */
    "(?i)(?:authorization: ?(?:\\w+ )?|bearer )([^\\s\\0\"']+)",
    "(?i)(?:\\0|=)(?:set-)?cookie: ?([^\\0]+)|cookie\\\\?[\"']?: ?\\\\?[\"']?([^\\0\"'\\n]+)",
    /* Connection strings and URLs */
    "(?i); ?(?:pwd|password)=([^;\\0\"'\\n]+)|\\b(?:pwd|password)=([^;\\0\"'\\n]{1,64});[\\w ]{1,32}=",
    "://[^/\\s\\0:@]*:([^\\s\\0/]+)@|://([\\w-]{20,})@",
    "(?i)[?&](?:key|sig|(?:x-\\w+-)?signature|pass|pwd|auth)=([^&#\\s\\0\"']+)",
    /* Programs' own short options */
    "\\0(?:-u|--user|-U|--proxy-user)[\\0=]?[^\\0:]{0,64}:([^\\0]+)",
    " (?:-u|--user|-U|--proxy-user)[ "
    "=]?(?:\"[^\\0:\"]{0,64}:([^\\0\"]+)|'[^\\0:']{0,64}:([^\\0']+)|[^\\s\\0:]{0,64}:(" WORD "))",
    OPTION_OF("mysql\\w*|mariadb|sshpass|mongo\\w*|(?:docker|podman|az|helm registry)" GAP "login",
              "-p") "(?:(?<=\\0-p)([^\\0]+)|(" WORD ")|" VALUE_UNLESS_OPTION ")",
    OPTION_OF("redis-cli|valkey-cli|redis-benchmark", "-a") VALUE,
    OPTION_OF("curl", "-b") VALUE,
    OPTION_OF("zip|unzip|sqlcmd|mosquitto_[ps]ub", "-P") VALUE,
    /* Tokens that say what they are */
    "\\b(?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abpr]-|AKIA|eyJ)[\\w.-]{16,}",
};

int privacy_init(struct privacy *privacy, const struct config *config, struct error *error)
{
    size_t defaults = config->no_default_masks ? 0 : COUNT(default_masks);
    *privacy = (struct privacy){.default_count = defaults, .kept_variables = config->keep_env};
    for (size_t i = 0; i < defaults + config->masks.count; i++, privacy->mask_count++) {
        const char *pattern = i < defaults ? default_masks[i] : config->masks.items[i - defaults];
        if (regex_compile(str_of(pattern), false, &privacy->masks[i], error) < 0)
            return error_set(error, "mask '%s': %s", pattern, error->text);
    }
    return 0;
}

void privacy_done(struct privacy *privacy)
{
    while (privacy->mask_count)
        regex_free(privacy->masks[--privacy->mask_count]);
}

/* `separated` is `text` with NULs between the arguments. Yields a mark for each byte, or NULL. */
static bool *find_secrets(const struct privacy *privacy, struct str text, struct str separated)
{
    assert(text.len == separated.len);
    bool *marks = calloc(text.len + 1, sizeof *marks);
    for (size_t i = 0; marks && i < privacy->mask_count; i++)
        regex_mark(privacy->masks[i], i < privacy->default_count ? separated : text, marks);
    return marks;
}

static void add_masked(struct buf *out, struct str text, const bool *marks)
{
    for (size_t start = 0, end = 0; start < text.len; start = end) {
        while (end < text.len && (!marks || marks[end] == marks[start]))
            end++;
        buf_add(out, !marks || marks[start] ? STR("***") : str_skip(str_head(text, end), start));
    }
}

void privacy_mask(const struct privacy *privacy, struct str text, struct buf *out)
{
    CLEANUP(freep) bool *marks = find_secrets(privacy, text, text);
    add_masked(out, text, marks);
}

void privacy_mask_part(const struct privacy *privacy, const struct program *program, struct str part,
                       struct buf *out)
{
    CLEANUP(buf_done) struct buf separated = {0};
    size_t name_len = program->cmdline.len - program->args.len;
    if (!part.len)
        return;
    buf_add(&separated, str_head(program->cmdline, name_len - (name_len > program->name.len)));
    if (name_len > program->name.len)
        buf_add_char(&separated, '\0');
    buf_add(&separated, program->arg_list);
    CLEANUP(freep)
    bool *marks = separated.failed ? NULL : find_secrets(privacy, program->cmdline, buf_str(&separated));
    if (marks)
        memset(marks, false, name_len);
    add_masked(out, part, marks ? marks + (part.ptr - program->cmdline.ptr) : NULL);
}

/* The offset of `part` within `whole`, if it lies in that very memory; else -1. */
static ptrdiff_t offset_within(struct str whole, struct str part)
{
    uintptr_t offset = (uintptr_t)part.ptr - (uintptr_t)whole.ptr;
    return whole.ptr && offset <= whole.len && part.len <= whole.len - offset ? (ptrdiff_t)offset : -1;
}

void privacy_mask_value(const struct privacy *privacy, const struct process *process, struct str text,
                        struct buf *out)
{
    for (const struct process *each = process; each; each = each->parent) {
        const struct program *program = each->program;
        ptrdiff_t in_list = offset_within(program->arg_list, text);
        if (in_list >= 0 || offset_within(program->cmdline, text) >= 0) {
            privacy_mask_part(
                privacy, program,
                in_list >= 0 ? str_head(str_skip(program->args, (size_t)in_list), text.len) : text, out);
            return;
        }
    }
    struct str args = process ? process->program->args : STR_NONE;
    const char *copy = args.len && text.len ? memmem(text.ptr, text.len, args.ptr, args.len) : NULL;
    if (!copy) {
        privacy_mask(privacy, text, out);
        return;
    }
    size_t before = (size_t)(copy - text.ptr);
    privacy_mask(privacy, str_head(text, before), out);
    privacy_mask_part(privacy, process->program, args, out);
    privacy_mask(privacy, str_skip(text, before + args.len), out);
}

bool privacy_keeps(const struct privacy *privacy, struct str variable)
{
    for (size_t i = 0; i < privacy->kept_variables.count; i++)
        if (str_is(variable, privacy->kept_variables.items[i]))
            return true;
    return false;
}
