#include "track/network.h"

#include "base/json.h"
#include "base/units.h"
#include "track/marks.h"
#include "track/sandbox.h"

#define EVENTS_PER_SECOND 1000
#define EVENT_BURST 5000

/* As marks on the sandbox, these outlast a worker. No rule can have a mark with such a name. */
#define FORGES STR("[forges answers]")
#define CAN_ANSWER_ITSELF STR("[can answer itself]")

static void set_mark(struct sandbox *sandbox, struct str name)
{
    marks_apply(&(struct event){.sandbox = sandbox},
                &(struct mark_change){.name = lasting_hash(name), .target = ON_SANDBOX});
}

static bool has_mark(const struct sandbox *sandbox, struct str name)
{
    return marks_test(&sandbox->marks, &(struct event){0}, lasting_hash(name), ON_SANDBOX);
}

/* A resolv.conf counts only if it had not been changed since before the sandbox started. */
static const json_t *resolver_setting(const struct sandbox *sandbox, const struct workload *workload,
                                      const char *name)
{
    return workload && json_int_at(workload->facts, "resolvers_changed_ns") < sandbox->started
               ? json_at(workload->facts, name)
               : NULL;
}

static size_t longest_suffix(const json_t *suffixes, struct str name)
{
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(suffixes); i++) {
        struct str suffix = json_str(json_array_get(suffixes, i));
        if (name.len > suffix.len + 1 && str_ends(name, suffix) && name.ptr[name.len - suffix.len - 1] == '.')
            longest = MAX(longest, suffix.len + 1);
    }
    return longest;
}

struct str network_unqualified_name(const struct sandbox *sandbox, struct str name)
{
    const struct container *container;
    size_t longest = longest_suffix(resolver_setting(sandbox, sandbox->workload, "search"), name);
    MAP_FOREACH (container, &sandbox->containers)
        longest =
            MAX(longest, longest_suffix(resolver_setting(sandbox, container->workload, "search"), name));
    return str_head(name, name.len - longest);
}

/* The kubelet writes a pod's hosts file again for each container. */
static void add_pinned_names(const struct sandbox *sandbox, const struct event *event,
                             const struct ip *address, struct buf *out)
{
    const struct container *container = event->process ? event->process->container : sandbox->last_container;
    const json_t *facts = sandbox_workload(sandbox, container)->facts, *hosts = json_at(facts, "hosts");
    const json_t *names = hosts ? json_object_get(hosts, ip_format(address).text) : NULL;
    if (!names || json_int_at(facts, "hosts_changed_ns") >=
                      (container && container->first_pid ? container->started : sandbox->started))
        return;
    buf_separate(out, " ");
    buf_add(out, json_str(names));
}

static bool lists_resolver(const struct sandbox *sandbox, const struct workload *workload,
                           const struct ip *address)
{
    const json_t *resolvers = resolver_setting(sandbox, workload, "resolvers"), *item;
    size_t i;
    json_array_foreach (resolvers, i, item)
        if (str_is(json_str(item), ip_format(address).text))
            return true;
    return false;
}

bool network_trusts_resolver(const struct sandbox *sandbox, const struct ip *address)
{
    const struct resolvers *chosen = sandbox->network.resolvers;
    const struct container *container;
    for (size_t i = 0; chosen && i < chosen->count; i++)
        if (ip_within(address, &chosen->networks[i]))
            return true;
    if (chosen && chosen->count)
        return false;
    MAP_FOREACH (container, &sandbox->containers)
        if (lists_resolver(sandbox, container->workload, address))
            return true;
    return lists_resolver(sandbox, sandbox->workload, address);
}

/* An answer on loopback is the engine's only if the sandbox could not have sent it from port 53. The point
 * that shows otherwise may be read after the answer, but always before the connect, so names are doubted as
 * they are used. */
static bool opens_way_to_answer(const struct event *event)
{
    return event->result >= 0 && event->type == EVT_BIND && event->file->local.port == DNS_PORT;
}

static void observe(struct sandbox *sandbox, struct event *event)
{
    struct network *network = &sandbox->network;
    const struct endpoint *peer = &event->file->remote;
    if (opens_way_to_answer(event))
        set_mark(sandbox, CAN_ANSWER_ITSELF);
    if (!peer->ip.version || event->file->server)
        return;
    if (peer->port == DNS_PORT && network_trusts_resolver(sandbox, &peer->ip))
        event->traits |= EVENT_TO_RESOLVER;
    if (event->type == EVT_CONNECT && peer->port == DNS_PORT && sandbox->now < network->witnessed_since)
        network->lost += !(event->traits & EVENT_OUTCOME);
    if (event->type == EVT_DNS)
        return;
    buf_clear(&network->event_names);
    if (names_at(&network->names, 0) && !has_mark(sandbox, FORGES))
        names_use(&network->names, &peer->ip, sandbox->now + sandbox->skew,
                  !has_mark(sandbox, CAN_ANSWER_ITSELF), &network->event_names);
    add_pinned_names(sandbox, event, &peer->ip, &network->event_names);
    event->names = network->event_names.len ? buf_str(&network->event_names) : STR_NONE;
}

void network_emit_on_socket(struct sandbox *sandbox, struct event *event)
{
    observe(sandbox, event);
    sandbox_emit(sandbox, event);
}

void network_note_raw_socket(struct sandbox *sandbox)
{
    set_mark(sandbox, CAN_ANSWER_ITSELF);
}

void network_note_forgery(struct sandbox *sandbox)
{
    set_mark(sandbox, FORGES);
}

bool network_emit(struct sandbox *sandbox, struct event *event, const struct endpoint *peer,
                  enum transport transport)
{
    const int64_t cost = SECOND / EVENTS_PER_SECOND;
    struct network *network = &sandbox->network;
    struct file file = {
        .kind = peer->ip.version == 4 ? FILE_IPV4 : FILE_IPV6, .transport = transport, .remote = *peer};
    int64_t now = sandbox->now + sandbox->skew, spent_until = MAX(network->budget_spent_until, now) + cost;
    if (network->view == VIEW_SHARED)
        return true;
    if (spent_until - now > EVENT_BURST * cost) {
        network->lost++;
        return false;
    }
    network->budget_spent_until = spent_until;
    event->file = &file;
    event->fd = -1;
    network_emit_on_socket(sandbox, event);
    event->file = NULL;
    return true;
}

void network_report_losses(struct sandbox *sandbox)
{
    int64_t lost = sandbox->network.lost;
    sandbox->network.lost = 0;
    if (lost)
        sandbox_gap(sandbox, NULL, GAP_WITNESS_DROPPED, 0, lost);
}

void network_state_done(struct network *network)
{
    names_done(&network->names);
    buf_done(&network->event_names);
    map_free_values(&network->questions);
    map_free_values(&network->streams);
    map_free_values(&network->fragments);
    fading_map_done(&network->positions);
    fading_map_done(&network->destinations);
    buf_done(&network->suspects);
    map_free_values(&network->uploads);
}
