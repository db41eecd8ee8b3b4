#include "wrapper/lease.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"

static struct path path_of(const struct announcement *announcement)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s" LEASE_SUFFIX, announcement->pid_file.text);
    return path;
}

int lease_take(const struct announcement *announcement, int64_t timeout, struct error *error)
{
    static const char *const kept[] = {"key", "id", "labels", "container"};
    CLEANUP(buf_done) struct buf text = {0};
    struct path path = path_of(announcement);
    JSON_AUTO json_t *lease = json_pack("{si,sI,sO,s{}}", "format", LEASE_FORMAT, "deadline",
                                        (json_int_t)(timeout ? clock_steady() + timeout : 0), "header",
                                        announcement->header, "call");
    for (size_t i = 0; i < COUNT(kept); i++)
        json_object_set(json_at(lease, "call"), kept[i], json_at(announcement->call, kept[i]));
    json_add(&text, lease);
    CLEANUP(closep) int fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 || flock(fd, LOCK_EX) < 0 ? -errno : write_all(fd, buf_str(&text));
    return r < 0 ? error_errno(error, r, "%s", path.text) : steal_fd(&fd);
}

void lease_end(const struct announcement *announcement)
{
    unlink(path_of(announcement).text);
    announcement_tidy(announcement);
}
