#include "base/tcp.h"

#include <netinet/in.h>
#include <sodium.h>
#include <stdio.h>
union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

int tcp_parse_address(const char *text, struct endpoint *ret, struct error *error)
{
    if (endpoint_parse(str_of(text), ret) < 0)
        return error_set(error, "listen: '%s' is not ADDRESS:PORT", text);
    return 0;
}

int tcp_listen(const char *text, struct error *error)
{
    struct endpoint end;
    TRY(tcp_parse_address(text, &end, error));
    bool four = end.ip.version == 4;
    union address address = {.six = {.sin6_family = four ? AF_INET : AF_INET6, .sin6_port = htons(end.port)}};
    memcpy(four ? (void *)&address.four.sin_addr : (void *)&address.six.sin6_addr, end.ip.bytes,
           end.ip.bits / 8);
    CLEANUP(closep) int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* [::] is every address of both kinds, on a host that has only one kind too. */
    if (fd < 0 && errno == EAFNOSUPPORT && IN6_IS_ADDR_UNSPECIFIED(&address.six.sin6_addr) && !four) {
        address.any.sa_family = AF_INET;
        fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    } else if (!four) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, four ? sizeof address.four : sizeof address.six) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_errno(error, errno, "cannot listen on %s", text);
    return steal_fd(&fd);
}

struct formatted tcp_address(int fd)
{
    union address address = {.six = {0}};
    struct formatted out;
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    bool four = address.any.sa_family == AF_INET;
    struct ip ip = ip_from_bytes(four ? (struct str){(const char *)&address.four.sin_addr, 4}
                                      : (struct str){(const char *)&address.six.sin6_addr, 16});
    snprintf(out.text, sizeof out.text, four ? "%s:%u" : "[%s]:%u", ip_format(&ip).text,
             ntohs(address.six.sin6_port));
    return out;
}

void token_generate(char token[static TOKEN_SIZE])
{
    unsigned char bytes[TOKEN_SIZE / 2];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(token, TOKEN_SIZE, bytes, sizeof bytes);
}
