/* The console's listening socket, and its token. */
#pragma once

#include "base/ip.h"
#include "base/log.h"

#define TOKEN_SIZE 49

int tcp_parse_address(const char *text, struct endpoint *ret, struct error *error);
/* Returns a listening socket for HOST:PORT. */
int tcp_listen(const char *address, struct error *error);
struct formatted tcp_address(int fd);

void token_generate(char token[static TOKEN_SIZE]);
