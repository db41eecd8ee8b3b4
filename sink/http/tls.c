#include "http/tls.h"

#include <stdatomic.h>

#include "base/map.h"

#define CHAIN_LIMIT 16

/* A handshake may still be using an older one, so each is kept until the end. */
struct identity_chain {
    struct identity_chain *older;
    uint64_t hash;
    gnutls_pcert_st certificates[CHAIN_LIMIT];
    unsigned count;
    gnutls_privkey_t key;
};

/* GnuTLS gives its callback no context. */
static _Atomic(struct identity_chain *) newest;

static gnutls_datum_t datum_of(struct str text)
{
    return (gnutls_datum_t){.data = (unsigned char *)text.ptr, .size = (unsigned)text.len};
}

int tls_read(struct files *files, const struct config *config, struct tls_files *ret, struct error *error)
{
    gnutls_certificate_credentials_t trial;
    TRY(files_read(files, config->tls_certificate, &ret->certificate, error));
    TRY(files_read(files, config->tls_key, &ret->key, error));
    gnutls_datum_t certificate = datum_of(ret->certificate), key = datum_of(ret->key);
    int r = gnutls_certificate_allocate_credentials(&trial);
    if (r == 0) {
        r = gnutls_certificate_set_x509_key_mem(trial, &certificate, &key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(trial);
    }
    return r < 0 ? error_set(error, "%s and %s: %s", config->tls_certificate, config->tls_key,
                             gnutls_strerror(r))
                 : 0;
}

static void chain_free(struct identity_chain *chain)
{
    for (unsigned i = 0; i < chain->count; i++)
        gnutls_pcert_deinit(&chain->certificates[i]);
    gnutls_privkey_deinit(chain->key);
    free(chain);
}

int tls_use(const struct tls_files *files, struct error *error)
{
    gnutls_datum_t certificate = datum_of(files->certificate), key = datum_of(files->key);
    struct identity_chain *older = newest;
    unsigned count = CHAIN_LIMIT;
    if (older && older->hash == hash_text(files->certificate))
        return 0;
    struct identity_chain *chain = calloc(1, sizeof *chain);
    if (!chain)
        return error_errno(error, ENOMEM, "tls_certificate");
    int r =
        gnutls_pcert_list_import_x509_raw(chain->certificates, &count, &certificate, GNUTLS_X509_FMT_PEM, 0);
    chain->count = r < 0 ? 0 : count;
    if (r < 0 || (r = gnutls_privkey_init(&chain->key)) < 0 ||
        (r = gnutls_privkey_import_x509_raw(chain->key, &key, GNUTLS_X509_FMT_PEM, NULL, 0)) < 0) {
        chain_free(chain);
        return error_set(error, "tls_certificate: %s", gnutls_strerror(r));
    }
    chain->older = older;
    chain->hash = hash_text(files->certificate);
    newest = chain;
    return 0;
}

int tls_retrieve(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                 const gnutls_pk_algorithm_t *algorithms, int algorithm_count, gnutls_pcert_st **certificates,
                 unsigned *count, gnutls_privkey_t *key)
{
    struct identity_chain *chain = newest;
    *certificates = chain->certificates;
    *count = chain->count;
    *key = chain->key;
    return 0;
}

void tls_done(void)
{
    for (struct identity_chain *chain = atomic_exchange(&newest, NULL), *older; chain; chain = older) {
        older = chain->older;
        chain_free(chain);
    }
}
