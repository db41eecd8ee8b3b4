/* The certificate that both listeners present. A reload changes it with no break in service. */
#pragma once

#include <gnutls/abstract.h>

#include "config/config.h"

/* PEM, in memory that lasts as long as the files. */
struct tls_files {
    struct str certificate, key;
};

/* Fails unless the key is the certificate's. */
int tls_read(struct files *files, const struct config *config, struct tls_files *ret, struct error *error);
/* For handshakes from now on. */
int tls_use(const struct tls_files *files, struct error *error);
gnutls_certificate_retrieve_function2 tls_retrieve;
/* Once the listeners have stopped. */
void tls_done(void);
