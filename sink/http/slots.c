#include "http/slots.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/units.h"

#define IN_USE_LIMIT 48

static struct ip peer_of(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } peer = {.six = {0}};
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    if (peer.any.sa_family == AF_INET)
        return ip_from_bytes((struct str){(const char *)&peer.four.sin_addr, sizeof peer.four.sin_addr});
    if (peer.any.sa_family == AF_INET6)
        return ip_from_bytes((struct str){(const char *)&peer.six.sin6_addr, sizeof peer.six.sin6_addr});
    return (struct ip){0};
}

static size_t count_waiting(const struct slots *slots, const struct ip *peer)
{
    size_t count = 0;
    for (const struct slot *slot = slots->items; slot < slots->items + SLOT_COUNT; slot++)
        count +=
            slot->state == SLOT_WAITING && memcmp(slot->peer.bytes, peer->bytes, sizeof peer->bytes) == 0;
    return count;
}

static void evict_one(struct slots *slots)
{
    struct slot *chosen = NULL;
    size_t most = 0;
    for (struct slot *slot = slots->items; slot < slots->items + SLOT_COUNT; slot++) {
        size_t count = slot->state == SLOT_WAITING ? count_waiting(slots, &slot->peer) : 0;
        if (count > most || (chosen && count == most && slot->since < chosen->since)) {
            chosen = slot;
            most = count;
        }
    }
    if (!chosen)
        return;
    shutdown(chosen->fd, SHUT_RDWR);
    chosen->state = SLOT_EVICTED;
}

struct slot *slots_take(struct slots *slots, int fd)
{
    struct slot *taken = NULL;
    size_t in_use = 0;
    pthread_mutex_lock(&slots->lock);
    for (struct slot *slot = slots->items; slot < slots->items + SLOT_COUNT; slot++) {
        in_use += slot->state == SLOT_WAITING || slot->state == SLOT_SERVING;
        if (slot->state == SLOT_FREE)
            taken = slot;
    }
    if (in_use >= IN_USE_LIMIT)
        evict_one(slots);
    if (taken)
        *taken = (struct slot){.state = SLOT_WAITING,
                               .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                               .since = clock_steady(),
                               .peer = peer_of(fd)};
    pthread_mutex_unlock(&slots->lock);
    return taken;
}

void slots_set_serving(struct slots *slots, struct slot *slot, bool serving)
{
    pthread_mutex_lock(&slots->lock);
    if (slot && slot->state != SLOT_EVICTED) {
        slot->state = serving ? SLOT_SERVING : SLOT_WAITING;
        slot->since = clock_steady();
    }
    pthread_mutex_unlock(&slots->lock);
}

void slots_release(struct slots *slots, struct slot *slot)
{
    pthread_mutex_lock(&slots->lock);
    if (slot) {
        closep(&slot->fd);
        slot->state = SLOT_FREE;
    }
    pthread_mutex_unlock(&slots->lock);
}
