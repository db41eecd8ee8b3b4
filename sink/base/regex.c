#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>

#include "base/text.h"

/* PCRE2 counts steps of backtracking, and not the bytes that each scans. So its own limit serves only for a
 * short text. For any other, the pattern is compiled again, to call us at each step. */
#define MATCH_LIMIT 100000
#define SHORT_TEXT KIB
#define WORK_PER_STEP 32
#define HEAP_LIMIT_KIB 2048
#define AUTOMATON_STATES 1024
#define GROUP_LIMIT 32

struct regex {
    pcre2_code *code;  /* for characters */
    pcre2_code *bytes; /* for a text that is not UTF-8, which must not escape a pattern for that */
    pcre2_match_context *limits;
    uint32_t options;
    size_t len;
    char pattern[];
};

DEFINE_CLEANUP(struct regex *, regex_free)

int regex_compile(struct str pattern, bool whole, struct regex **ret, struct error *error)
{
    CLEANUP(regex_freep) struct regex *regex = calloc(1, sizeof *regex + pattern.len + 1);
    if (!regex)
        return error_errno(error, ENOMEM, "regular expression");
    int code;
    size_t offset;
    uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    regex->options = options;
    regex->len = pattern.len;
    str_copy(regex->pattern, pattern.len + 1, pattern);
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

size_t regex_size(const struct regex *regex)
{
    const pcre2_code *codes[] = {regex->code, regex->bytes};
    size_t total = sizeof *regex + regex->len;
    for (size_t i = 0; i < COUNT(codes); i++) {
        size_t interpreted = 0, compiled = 0;
        pcre2_pattern_info(codes[i], PCRE2_INFO_SIZE, &interpreted);
        pcre2_pattern_info(codes[i], PCRE2_INFO_JITSIZE, &compiled);
        total += interpreted + compiled;
    }
    return total;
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

/* A pattern that calls us at each step. */
struct metered {
    pcre2_code *code;
    pcre2_match_context *context;
    struct budget *budget;
    int64_t stop_at; /* of the time that is left */
    size_t position;
};

static void metered_done(struct metered *metered)
{
    pcre2_match_context_free(metered->context);
    pcre2_code_free(metered->code);
}

static int on_step(pcre2_callout_block *step, void *context)
{
    struct metered *metered = context;
    size_t from = metered->position, to = metered->position = step->current_position;
    metered->budget->work += WORK_PER_STEP + MAX(from, to) - MIN(from, to);
    return metered->budget->work < BUDGET_LOOK || budget_left(metered->budget) > metered->stop_at
               ? 0
               : PCRE2_ERROR_CALLOUT;
}

/* No pattern may take all that is left, since others come after it. */
static void grant_share(struct metered *metered)
{
    metered->stop_at = budget_left(metered->budget) * 2 / 3;
}

static void metered_init(struct metered *metered, const struct regex *regex, const pcre2_code *like,
                         struct budget *budget)
{
    uint32_t options = regex->options | PCRE2_AUTO_CALLOUT | (like == regex->code ? PCRE2_UTF : 0);
    *metered = (struct metered){
        .code = pcre2_compile((PCRE2_SPTR)regex->pattern, regex->len, options, &(int){0}, &(size_t){0}, NULL),
        .context = pcre2_match_context_copy(regex->limits),
        .budget = budget};
    if (!metered->context) {
        pcre2_code_free(STEAL(metered->code));
        return;
    }
    (void)pcre2_jit_compile(metered->code, PCRE2_JIT_COMPLETE);
    pcre2_set_match_limit(metered->context, UINT32_MAX);
    pcre2_set_callout(metered->context, on_step, metered);
    grant_share(metered);
}

static int search(const pcre2_code *code, pcre2_match_context *context, struct str text, size_t from)
{
    return pcre2_match(code, (PCRE2_SPTR)text.ptr, text.len, from, 0, thread_groups(), context);
}

static int match_metered(const struct regex *regex, const pcre2_code *code, struct str text,
                         struct budget *budget)
{
    CLEANUP(metered_done) struct metered metered;
    int states[AUTOMATON_STATES];
    metered_init(&metered, regex, code, budget);
    int groups = search(metered.code, metered.context, text, 0);
    if (groups >= PCRE2_ERROR_NOMATCH)
        return groups;
    /* Text may be built to exhaust backtracking. The automaton has none, though its states are limited. */
    grant_share(&metered);
    return pcre2_dfa_match(metered.code, (PCRE2_SPTR)text.ptr, text.len, 0, 0, thread_groups(),
                           metered.context, states, COUNT(states));
}

int regex_match(struct regex *regex, struct str text, struct budget *budget)
{
    const pcre2_code *code = code_for(regex, text);
    if (!budget_allows(budget, WORK_PER_STEP * text.len))
        return -E2BIG;
    int groups = text.len <= SHORT_TEXT ? search(code, regex->limits, text, 0) : PCRE2_ERROR_MATCHLIMIT;
    if (groups < PCRE2_ERROR_NOMATCH)
        groups = match_metered(regex, code, text, budget);
    return groups < PCRE2_ERROR_NOMATCH ? -E2BIG : groups >= 0;
}

void regex_mark(struct regex *regex, struct str text, bool *marks, struct budget *budget)
{
    CLEANUP(metered_done) struct metered metered = {0};
    const pcre2_code *code = regex->bytes ? regex->bytes : regex->code;
    if (budget && text.len > SHORT_TEXT)
        metered_init(&metered, regex, code, budget);
    for (size_t from = 0; from < text.len;) {
        int groups = metered.budget ? search(metered.code, metered.context, text, from)
                                    : search(code, regex->limits, text, from);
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
