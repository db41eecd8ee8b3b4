/* Whole-file input and output. */
#pragma once

#include <dirent.h>

#include "base/buf.h"

DEFINE_CLEANUP(DIR *, closedir)

/* Appends the rest of the file. -EFBIG if it exceeds the buffer's limit. */
int read_all(int fd, struct buf *out);
int read_file(const char *path, struct buf *out);
/* From a file that holds just that, such as a pid file. */
int read_number(const char *path, int64_t *ret);
int write_all(int fd, struct str bytes);
/* Readers see the old contents or the new, never a part. */
int replace_file(const char *path, struct str contents, mode_t mode);
/* Creates the folders that lead to `path`. Returns 1 if it made the last of them. */
int make_parent_folders(const char *path, mode_t mode);
/* A sealed file in memory. */
int memory_file(const char *name, struct str contents);
/* Appends the contents of such a file, wherever other holders have left its position. */
int read_memory_file(int fd, struct buf *out);
/* An empty one, which any holder may write and grow. */
int growing_memory_file(const char *name);
/* Zeroed memory of a fixed size, to be shared with a child. */
int shared_memory_file(const char *name, size_t size);
/* For a descriptor that the kernel takes many milliseconds to close, as it does a packet socket. */
void close_in_background(int *fd);
