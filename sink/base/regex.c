#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>

#include "base/text.h"

/* Steps of backtracking for one match: about a millisecond. */
#define MATCH_LIMIT 100000
#define HEAP_LIMIT_KIB 2048
#define AUTOMATON_STATES 1024
#define GROUP_LIMIT 32

struct regex {
    pcre2_code *code;  /* for characters */
    pcre2_code *bytes; /* for a text that is not UTF-8, which must not escape a pattern for that */
    pcre2_match_context *limits;
};

DEFINE_CLEANUP(struct regex *, regex_free)

int regex_compile(struct str pattern, bool whole, struct regex **ret, struct error *error)
{
    CLEANUP(regex_freep) struct regex *regex = calloc(1, sizeof *regex);
    if (!regex)
        return error_errno(error, ENOMEM, "regular expression");
    int code;
    size_t offset;
    uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    regex->code =
        pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, options | PCRE2_UTF, &code, &offset, NULL);
    regex->bytes = pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, options, &code, &offset, NULL);
    if (!regex->code && !regex->bytes) {
        unsigned char cause[128];
        pcre2_get_error_message(code, cause, sizeof cause);
        return error_set(error, "bad regular expression at character %zu: %s", offset + 1, cause);
    }
    regex->limits = pcre2_match_context_create(NULL);
    if (!regex->limits)
        return error_errno(error, ENOMEM, "regular expression");
    pcre2_set_match_limit(regex->limits, MATCH_LIMIT);
    pcre2_set_heap_limit(regex->limits, HEAP_LIMIT_KIB);
    (void)pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* without it, PCRE2 interprets */
    (void)pcre2_jit_compile(regex->bytes, PCRE2_JIT_COMPLETE);
    *ret = STEAL(regex);
    return 0;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_context_free(regex->limits);
    pcre2_code_free(regex->code);
    pcre2_code_free(regex->bytes);
    free(regex);
}

static pthread_key_t groups_key;

static void free_groups(void *groups)
{
    pcre2_match_data_free(groups);
}

__attribute__((constructor)) static void make_groups_key(void)
{
    pthread_key_create(&groups_key, free_groups);
}

/* Where this thread's latest match is kept. PCRE2 reports a NULL one as an error. */
static pcre2_match_data *thread_groups(void)
{
    if (!pthread_getspecific(groups_key))
        pthread_setspecific(groups_key, pcre2_match_data_create(GROUP_LIMIT, NULL));
    return pthread_getspecific(groups_key);
}

static const pcre2_code *code_for(const struct regex *regex, struct str text)
{
    return regex->code && (!regex->bytes || text_is_clean(text)) ? regex->code : regex->bytes;
}

static int search(struct regex *regex, const pcre2_code *code, struct str text, size_t from)
{
    return pcre2_match(code, (PCRE2_SPTR)text.ptr, text.len, from, 0, thread_groups(), regex->limits);
}

int regex_match(struct regex *regex, struct str text)
{
    const pcre2_code *code = code_for(regex, text);
    int groups = search(regex, code, text, 0);
    if (groups < PCRE2_ERROR_NOMATCH) {
        /* Text may be built to exhaust backtracking. The automaton has none, though its states are limited.
         */
        int states[AUTOMATON_STATES];
        groups = pcre2_dfa_match(code, (PCRE2_SPTR)text.ptr, text.len, 0, 0, thread_groups(), regex->limits,
                                 states, COUNT(states));
    }
    return groups < PCRE2_ERROR_NOMATCH ? -E2BIG : groups >= 0;
}

void regex_mark(struct regex *regex, struct str text, bool *marks)
{
    for (size_t from = 0; from < text.len;) {
        int groups = search(regex, regex->bytes ? regex->bytes : regex->code, text, from);
        if (groups <= 0) {
            if (groups != PCRE2_ERROR_NOMATCH)
                memset(marks + from, true, text.len - from);
            return;
        }
        const size_t *bounds = pcre2_get_ovector_pointer(thread_groups());
        for (size_t at = bounds[2 * groups - 2]; at < bounds[2 * groups - 1]; at++)
            marks[at] = true;
        from = MAX(bounds[1], from + 1);
    }
}
