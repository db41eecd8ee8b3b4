/* A model will read this, so it quotes only the operator's words: a rule's output could hold the secret. */
#include "calls/verdict.h"

#define NEW_SANDBOX "No later call in this sandbox can be released; a new sandbox is needed."

static const char *const obstacle_reasons[OBSTACLE_COUNT] = {
    [OBSTACLE_VALUES_UNREAD] =
        "The sandbox's secrets could not be read in time, so output cannot be screened yet.",
    [OBSTACLE_VALUES_OWED] =
        "The monitor has restarted, and the server must add this sandbox's secrets again.",
    [OBSTACLE_VALUES_GONE] = "The sandbox's secrets are no longer known, so its output cannot be screened.",
    [OBSTACLE_TOO_MANY_VALUES] =
        "The sandbox has more secrets, or a larger one, than can be screened. " NEW_SANDBOX,
    [OBSTACLE_COPIES_LOST] = "It is no longer known which files hold a secret. " NEW_SANDBOX,
    [OBSTACLE_FIRST_PROCESS_TAINTED] = "The sandbox's first process has read a secret. " NEW_SANDBOX,
    [OBSTACLE_SANDBOX_GONE] = SANDBOX_HAS_ENDED,
    [OBSTACLE_UNWATCHED] = "The sandbox is not being watched. " NEW_SANDBOX,
    [OBSTACLE_UNSCREENABLE] =
        "The output is so like the sandbox's secrets that they cannot be taken out of it.",
};

static void add_sentence(struct buf *out, const char *sentence)
{
    buf_separate(out, " ");
    buf_puts(out, sentence);
}

static const char *opening_of(const struct verdict *verdict)
{
    if (verdict->was_stopped)
        return verdict->ended_by == ENDED_BY_DENY ? "The call was refused, and did not run."
                                                  : "The call was stopped.";
    if (verdict->charges & CHARGE_WITHHELD)
        return "The call ran, but its output is withheld because it broke a rule.";
    if (verdict->charges & CHARGE_EXPIRED)
        return "The call was not ended within its time limit, so its output is withheld.";
    if (verdict->kind == VERDICT_INCOMPLETE)
        return "The monitor did not see all of this call, so its output is withheld. It may have run.";
    if (verdict->is_running && verdict->enforced < WITHHOLD_ALL)
        return "The call is still running.";
    return verdict->enforced == WITHHOLD_ALL
               ? "The call's output is withheld."
               : "The call's output may hold a secret, so it is withheld unless it is screened.";
}

/* Returns whether there were any. */
static bool add_rules(const struct verdict *verdict, struct buf *out)
{
    const json_t *finding;
    size_t i, before = out->len;
    json_array_foreach (verdict->findings, i, finding)
        if (finding_is_grave(finding)) {
            buf_printf(out, " Rule %.*s: %.*s", STR_ARG(json_str_at(finding, "rule")),
                       STR_ARG(json_str_at(finding, "desc")));
            buf_puts(out, str_ends(buf_str(out), STR(".")) ? "" : ".");
        }
    return out->len > before;
}

static void add_tainted(const struct verdict *verdict, struct buf *out)
{
    add_sentence(out, "Output is withheld while a process that has read a secret is running");
    for (size_t i = 0; i < json_array_size(verdict->tainted); i++)
        buf_printf(out, "%s%" PRId64, i ? ", " : ": pid ",
                   json_int_at(json_array_get(verdict->tainted, i), "pid"));
    buf_puts(out, ". End it, for example by restarting the kernel or the shell.");
}

void verdict_add_reason(const struct verdict *verdict, struct buf *out)
{
    buf_puts(out, opening_of(verdict));
    bool is_blamed = add_rules(verdict, out);
    if (is_blamed)
        add_sentence(out, "Do not repeat this; do the task without it.");
    else if (verdict->was_stopped)
        add_sentence(out, "It broke no rule itself: it ran out of time, or its sandbox was stopped.");
    else if (verdict->kind == VERDICT_INCOMPLETE && !verdict->obstacles)
        add_sentence(out, "Try it again if that is safe.");
    if (verdict->charges & CHARGE_OVER_LIMIT)
        add_sentence(out, "It read a file of secrets that is past the limits of what can be screened.");
    if (verdict->charges & CHARGE_EXPOSED && !(verdict->obstacles & 1u << OBSTACLE_FIRST_PROCESS_TAINTED))
        add_tainted(verdict, out);
    for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
        if (verdict->obstacles & 1u << obstacle)
            add_sentence(out, obstacle_reasons[obstacle]);
}
