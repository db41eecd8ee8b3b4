#include "supervisor/sandboxes/probes.h"

#include <fcntl.h>

#include "base/io.h"
#include "link/call.h"
#include "supervisor/sandboxes/watched.h"

void probes_write(struct supervised *sandbox, const struct message *message)
{
    CLEANUP(closep)
    int fd = watched_open(sandbox->supervisor, supervised_lasting_token(sandbox), PROBES_SUFFIX,
                          O_WRONLY | O_CREAT | O_TRUNC);
    (void)write_all(fd, str_head(message->text, PROBE_LIMIT * sizeof(int64_t)));
}
