#include "http/slots.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/units.h"

#define IN_USE_LIMIT 48

struct slot *slots_take(struct slots *slots, int fd)
{
    struct slot *taken = NULL, *oldest = NULL;
    size_t in_use = 0;
    pthread_mutex_lock(&slots->lock);
    for (struct slot *slot = slots->items; slot < slots->items + SLOT_COUNT; slot++) {
        in_use += slot->state == SLOT_WAITING || slot->state == SLOT_SERVING;
        if (slot->state == SLOT_FREE)
            taken = slot;
        if (slot->state == SLOT_WAITING && (!oldest || slot->since < oldest->since))
            oldest = slot;
    }
    if (oldest && in_use >= IN_USE_LIMIT) {
        shutdown(oldest->fd, SHUT_RDWR);
        oldest->state = SLOT_EVICTED;
    }
    if (taken)
        *taken = (struct slot){
            .state = SLOT_WAITING, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .since = clock_steady()};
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
