#include "supervisor/network/network.h"

#include "base/io.h"
#include "base/pidfd.h"
#include "supervisor/network/cut.h"
#include "supervisor/network/links.h"
#include "supervisor/network/namespace.h"
#include "supervisor/network/witness.h"

static struct supervised *find_sharer(const struct supervised *sandbox)
{
    struct supervised *other;
    MAP_FOREACH (other, &sandbox->supervisor->sandboxes)
        if (other != sandbox && other->network.id && other->network.id == sandbox->network.id &&
            !pidfd_has_ended(other->pidfd))
            return other;
    return NULL;
}

static uint32_t owner_number(const struct supervised *sandbox)
{
    return (uint32_t)sandbox->identity.token | 1;
}

/* It is held only while there is a cut, which must be lifted even after the process has gone. */
static int hold_namespace(struct supervised *sandbox)
{
    if (sandbox->network.namespace < 0)
        sandbox->network.namespace = namespace_open(sandbox->pid, sandbox->pidfd);
    return sandbox->network.namespace;
}

static void let_go_of_namespace(struct supervised *sandbox)
{
    if (!sandbox->network.is_isolated && !sandbox->network.is_held)
        closep(&sandbox->network.namespace);
}

static void warn(struct supervised *sandbox, const char *what, int code)
{
    if (code == -ESRCH || clock_steady() < sandbox->supervisor->next_network_warning)
        return;
    sandbox->supervisor->next_network_warning = clock_steady() + MINUTE;
    log_warning("cannot %s the network of sandbox %s: %s", what, sandbox->identity.id, strerror(-code));
}

static enum network_view open_witness(struct supervised *sandbox)
{
    if (sandbox->supervisor->config->no_witness)
        return VIEW_OFF;
    int fd =
        hold_namespace(sandbox) < 0 ? sandbox->network.namespace : witness_open(sandbox->network.namespace);
    let_go_of_namespace(sandbox);
    if (fd < 0) {
        warn(sandbox, "witness", fd);
        return VIEW_FAILED;
    }
    sandbox->network.witness = fd;
    sandbox->network.witnessed_since = clock_wall();
    return find_sharer(sandbox) ? VIEW_SHARED : VIEW_WITNESSED;
}

static void review_sharing(struct supervised *sandbox)
{
    if (!sandbox || sandbox->network.witness < 0)
        return;
    sandbox->network.view = find_sharer(sandbox) ? VIEW_SHARED : VIEW_WITNESSED;
    supervised_tell_network(sandbox);
}

void network_lift_stale_cuts(struct supervised *sandbox)
{
    if (!sandbox->network.id || !sandbox->supervisor->sweeps.has_found_all || find_sharer(sandbox) ||
        hold_namespace(sandbox) < 0)
        return;
    if (!sandbox->network.is_held)
        (void)cut_lift(sandbox->network.namespace, CUT_WHILE_ACTING);
    if (!sandbox->network.is_isolated)
        (void)cut_lift(sandbox->network.namespace, CUT_ISOLATION);
    let_go_of_namespace(sandbox);
}

static void cut_new_links(void *context);

/* The watch comes first, so that no link falls between it and the cut. */
static int watch_links(struct supervised *sandbox)
{
    TRY(hold_namespace(sandbox));
    return sandbox->network.links ? 0
                                  : link_watch_start(&sandbox->supervisor->loop, sandbox->network.namespace,
                                                     cut_new_links, sandbox, &sandbox->network.links);
}

/* Of one that is isolated. The filters that are there stay, whatever becomes of the new ones. */
static int renew_cut(struct supervised *sandbox)
{
    int watching = watch_links(sandbox);
    int r = cut_make(sandbox->network.namespace, CUT_ISOLATION, owner_number(sandbox));
    r = r < 0 ? r : watching;
    if (r < 0 && !sandbox->network.owes_cut)
        log_error("sandbox %s may not be wholly isolated: a new link cannot be filtered yet: %s",
                  sandbox->identity.id, strerror(-r));
    sandbox->network.owes_cut = r < 0;
    return r;
}

static void cut_new_links(void *context)
{
    (void)renew_cut(context);
}

void network_mend_isolation(struct supervised *sandbox)
{
    if (sandbox->network.owes_cut)
        (void)renew_cut(sandbox);
}

static void take_up_cuts(struct supervised *sandbox)
{
    int namespace = hold_namespace(sandbox);
    sandbox->network.is_isolated =
        namespace >= 0 && cut_exists(namespace, CUT_ISOLATION, owner_number(sandbox));
    if (sandbox->network.is_isolated)
        (void)renew_cut(sandbox);
    network_lift_stale_cuts(sandbox);
    let_go_of_namespace(sandbox);
}

void network_begin(struct supervised *sandbox)
{
    ino_t id = 0;
    int r = namespace_identify(sandbox->pid, sandbox->pidfd, &id);
    if (r < 0) {
        warn(sandbox, "witness", r);
        sandbox->network.view = r == -ESRCH ? VIEW_UNKNOWN : VIEW_FAILED;
    } else if (identity_has_flag(&sandbox->identity, "--network=none")) {
        sandbox->network.view = VIEW_NO_NETWORK;
    } else if (namespace_is_hosts(id)) {
        sandbox->network.view = VIEW_HOST;
    } else {
        sandbox->network.id = id;
        sandbox->network.view = open_witness(sandbox);
        take_up_cuts(sandbox);
        review_sharing(find_sharer(sandbox));
    }
}

void network_inherit_witness(struct supervised *sandbox, int fd)
{
    if (fd < 0 || sandbox->network.witness < 0) {
        close_in_background(&fd);
        return;
    }
    close_in_background(&sandbox->network.witness);
    sandbox->network.witness = fd;
    sandbox->network.witnessed_since = 0;
}

void network_follow_setting(struct supervised *sandbox)
{
    if (!sandbox->network.id ||
        sandbox->supervisor->config->no_witness == (sandbox->network.view == VIEW_OFF))
        return;
    close_in_background(&sandbox->network.witness);
    sandbox->network.view = open_witness(sandbox);
    supervised_tell_network(sandbox);
}

const char *network_obstacle(const struct supervised *sandbox)
{
    if (sandbox->network.view == VIEW_NO_NETWORK)
        return NULL;
    if (sandbox->network.view == VIEW_HOST)
        return "its network namespace is the host's";
    if (!sandbox->network.id)
        return "its network namespace cannot be examined";
    return find_sharer(sandbox) ? "another sandbox shares its network namespace" : NULL;
}

static int make(struct supervised *sandbox, enum cut_kind kind, bool *is_in_place)
{
    assert(sandbox->network.id);
    int r = hold_namespace(sandbox);
    if (r >= 0 && (r = cut_make(sandbox->network.namespace, kind, owner_number(sandbox))) < 0)
        (void)cut_lift(sandbox->network.namespace, kind);
    *is_in_place = r >= 0;
    let_go_of_namespace(sandbox);
    return r;
}

static int lift(struct supervised *sandbox, enum cut_kind kind, bool *is_in_place)
{
    if (!*is_in_place)
        return 0;
    if (sandbox->network.id && pidfd_has_ended(sandbox->pidfd))
        cut_discard_unsent(sandbox->network.namespace);
    int r = sandbox->network.id ? cut_lift(sandbox->network.namespace, kind) : 0;
    if (r < 0)
        log_error("cannot restore the network of sandbox %s: %s", sandbox->identity.id, strerror(-r));
    *is_in_place = r < 0;
    let_go_of_namespace(sandbox);
    return r;
}

int network_isolate(struct supervised *sandbox)
{
    if (sandbox->network.view == VIEW_NO_NETWORK) {
        sandbox->network.is_isolated = true;
        return 0;
    }
    if (sandbox->network.is_isolated)
        return renew_cut(sandbox);
    int r = watch_links(sandbox);
    r = r < 0 ? r : make(sandbox, CUT_ISOLATION, &sandbox->network.is_isolated);
    if (r < 0)
        link_watch_stop(STEAL(sandbox->network.links));
    let_go_of_namespace(sandbox);
    return r;
}

int network_end_isolation(struct supervised *sandbox)
{
    link_watch_stop(STEAL(sandbox->network.links));
    sandbox->network.owes_cut = false;
    return lift(sandbox, CUT_ISOLATION, &sandbox->network.is_isolated);
}

void network_hold(struct supervised *sandbox)
{
    if (!sandbox->network.id || sandbox->network.is_held || network_obstacle(sandbox))
        return;
    int r = make(sandbox, CUT_WHILE_ACTING, &sandbox->network.is_held);
    if (r < 0)
        warn(sandbox, "cut", r);
}

void network_release(struct supervised *sandbox)
{
    (void)lift(sandbox, CUT_WHILE_ACTING, &sandbox->network.is_held);
}

void network_end(struct supervised *sandbox)
{
    network_release(sandbox);
    (void)network_end_isolation(sandbox);
    review_sharing(find_sharer(sandbox));
}

void network_done(struct supervised *sandbox)
{
    link_watch_stop(STEAL(sandbox->network.links));
    close_in_background(&sandbox->network.witness);
    closep(&sandbox->network.namespace);
}
