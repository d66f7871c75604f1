/* The certificates. A box gets a new authority at each start, and only that box trusts it. */
#include "programs/proxy/tls.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdio.h>

enum {
    DAY = 86400,
    VALID_DAYS = 365
};

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* `issuer` NULL: the certificate is its own. */
static X509 *begin(X509 *issuer, EVP_PKEY *key, const char *name)
{
    X509 *certificate = X509_new();
    uint64_t serial = 0;
    if (certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer ? issuer : certificate)) &&
        X509_set_pubkey(certificate, key) &&
        add_extension(certificate, certificate, NID_subject_key_identifier, "hash"))
        return certificate;
    X509_free(certificate);
    return NULL;
}

int authority_create(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = key ? begin(NULL, key, "box sandbox authority") : NULL;
    bool made = certificate &&
                add_extension(certificate, certificate, NID_basic_constraints,
                              "critical,CA:TRUE,pathlen:0") &&
                add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign") &&
                X509_sign(certificate, key, EVP_sha256()) &&
                PEM_write_PrivateKey(stdout, key, NULL, NULL, 0, NULL, NULL) &&
                PEM_write_X509(stdout, certificate);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made && fflush(stdout) == 0 ? 0 : 1;
}

X509 *authority_issue(X509 *authority, EVP_PKEY *authority_key, EVP_PKEY *key,
                      const struct endpoint *host)
{
    autofree char *names = xformat("%s:%s", host->is_address ? "IP" : "DNS", host->host);
    X509 *certificate = begin(authority, key, "box sandbox proxy");
    if (certificate &&
        add_extension(certificate, authority, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(certificate, authority, NID_key_usage, "critical,digitalSignature") &&
        add_extension(certificate, authority, NID_ext_key_usage, "serverAuth") &&
        add_extension(certificate, authority, NID_authority_key_identifier, "keyid") &&
        add_extension(certificate, authority, NID_subject_alt_name, names) &&
        X509_sign(certificate, authority_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}
