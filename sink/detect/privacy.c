#include "detect/privacy.h"

#define SECRET_WORD                                                                                          \
    "(?:passw(?:or)?d|passphrase|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|credentials?)"
#define SECRET_VALUE "(\"[^\"]*\"|'[^']*'|[^\\s&]+)"

/* In each, the last group is what gets hidden. */
static const char *const default_masks[] = {
    "(?i)" SECRET_WORD "[\\w-]{0,32}[\"']?(?:=|: ?)" SECRET_VALUE,
    "(?i)--(?:\\w{1,32}-){0,4}" SECRET_WORD " (?!-)" SECRET_VALUE,
    "(?i)(?:authorization: ?(?:\\w+ )?|bearer )([^\\s\"']+)",
    "://[^/\\s:@]*:([^\\s/]+)@",
    " (?:-u|--user)[ =]?[^\\s:]{0,64}:(\\S+)",
    "^(?:mysql\\w*|mariadb|sshpass)\\b.*? -p ?(\\S+)",
    "\\b(?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abpr]-|AKIA|eyJ)[\\w.-]{16,}",
};

int privacy_init(struct privacy *privacy, const struct config *config, struct error *error)
{
    size_t defaults = config->no_default_masks ? 0 : COUNT(default_masks);
    *privacy = (struct privacy){.kept_variables = config->keep_env};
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

void privacy_mask(const struct privacy *privacy, struct str text, struct buf *out)
{
    CLEANUP(buf_done) struct buf even = {0}, odd = {0};
    for (size_t i = 0; i < privacy->mask_count; i++) {
        struct buf *masked = i % 2 ? &odd : &even;
        buf_clear(masked);
        regex_mask(privacy->masks[i], text, "***", masked);
        text = buf_str(masked);
    }
    buf_add(out, text);
}

bool privacy_keeps(const struct privacy *privacy, struct str variable)
{
    for (size_t i = 0; i < privacy->kept_variables.count; i++)
        if (str_is(variable, privacy->kept_variables.items[i]))
            return true;
    return false;
}
