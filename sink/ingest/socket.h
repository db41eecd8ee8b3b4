/* The unix sockets that sandboxes and the control commands connect to. */
#pragma once

#include <sys/socket.h>

#include "base/log.h"

/* A SOCK_SEQPACKET listener for its owner alone. Its file appears only once it accepts connections, and
 * replaces a stale one. -EADDRINUSE if something is listening there. */
int socket_listen(const char *path, struct error *error);
/* The same for a stream socket that anyone who can reach its folder may connect to. */
int socket_listen_to_all(const char *path, struct error *error);
/* Fails as socket_listen would for want of the path. */
int socket_check_vacant(const char *path, struct error *error);
int socket_connect(const char *path);
/* Connects to a log daemon's socket, whether that takes datagrams or a stream. */
int socket_connect_to_log(const char *path);
/* One packet, with a descriptor unless that is -1. */
int socket_send(int fd, struct iovec *parts, size_t count, int attached);
/* Returns the packet's length. `ret_attached` may be NULL, and then any descriptor is discarded. */
ssize_t socket_receive(int fd, struct iovec room, int *ret_attached);
/* The process that connected. */
int socket_peer(int fd, struct ucred *ret);
/* The kernel's word for who sent the next packet, which stays queued. Returns 1, or 0 at end of file. */
int socket_peek_sender(int fd, struct ucred *ret);
int socket_pass_credentials(int fd, bool wanted);
bool socket_peer_has_closed(int fd);
