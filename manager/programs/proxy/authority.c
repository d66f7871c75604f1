#include "programs/proxy/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdio.h>

enum {
    SECONDS_PER_DAY = 86400,
    VALID_DAYS = 365
};

/* An X.509 extension, with its value as OpenSSL's configuration files write it. */
struct extension {
    int nid;
    const char *value;
};

struct certificate_spec {
    const char *common_name;
    EVP_PKEY *key;
    X509 *issuer; /* NULL if the certificate signs itself */
    EVP_PKEY *issuer_key;
    const struct extension *extensions;
    size_t extension_count;
};

static bool set_random_serial(X509 *certificate)
{
    uint64_t random = 0;
    if (RAND_bytes((unsigned char *)&random, sizeof(random)) != 1)
        return false;

    /* A serial number must be positive, also for a reader that takes it as signed. */
    uint64_t serial = (random >> 1) | 1;
    return ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial);
}

/* The certificate is valid from yesterday, in case a clock is behind. */
static bool set_validity(X509 *certificate)
{
    if (!X509_gmtime_adj(X509_getm_notBefore(certificate), -SECONDS_PER_DAY))
        return false;
    return X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * SECONDS_PER_DAY);
}

static bool set_names(X509 *certificate, const char *common_name, const X509 *issuer)
{
    X509_NAME *subject = X509_get_subject_name(certificate);

    if (!X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)common_name,
                                    -1, -1, 0))
        return false;
    return X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);

    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    if (!extension)
        return false;

    bool added = X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool fill_and_sign(X509 *certificate, const struct certificate_spec *spec)
{
    X509 *issuer = spec->issuer ? spec->issuer : certificate;

    if (!X509_set_version(certificate, X509_VERSION_3))
        return false;
    if (!set_random_serial(certificate))
        return false;
    if (!set_validity(certificate))
        return false;
    if (!set_names(certificate, spec->common_name, issuer))
        return false;
    if (!X509_set_pubkey(certificate, spec->key))
        return false;

    if (!add_extension(certificate, certificate, NID_subject_key_identifier, "hash"))
        return false;
    for (size_t i = 0; i < spec->extension_count; i++)
        if (!add_extension(certificate, issuer, spec->extensions[i].nid, spec->extensions[i].value))
            return false;

    return X509_sign(certificate, spec->issuer_key, EVP_sha256()) > 0;
}

static X509 *new_certificate(const struct certificate_spec *spec)
{
    X509 *certificate = X509_new();
    if (!certificate)
        return NULL;

    if (!fill_and_sign(certificate, spec)) {
        X509_free(certificate);
        return NULL;
    }
    return certificate;
}

static bool print_pem(const EVP_PKEY *key, const X509 *certificate)
{
    if (!PEM_write_PrivateKey(stdout, key, NULL, NULL, 0, NULL, NULL))
        return false;
    if (!PEM_write_X509(stdout, certificate))
        return false;
    return fflush(stdout) == 0;
}

bool authority_create(void)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
    };

    EVP_PKEY *key = EVP_EC_gen("P-256");
    if (!key)
        return false;

    struct certificate_spec spec = {
        .common_name = "box sandbox authority",
        .key = key,
        .issuer_key = key,
        .extensions = extensions,
        .extension_count = COUNT(extensions),
    };
    X509 *certificate = new_certificate(&spec);

    bool printed = false;
    if (certificate)
        printed = print_pem(key, certificate);

    X509_free(certificate);
    EVP_PKEY_free(key);
    return printed;
}

X509 *authority_issue(X509 *authority, EVP_PKEY *authority_key, EVP_PKEY *key,
                      const struct endpoint *host)
{
    autofree char *alt_name = xformat("%s:%s", host->is_address ? "IP" : "DNS", host->host);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, alt_name},
    };

    struct certificate_spec spec = {
        .common_name = "box sandbox proxy",
        .key = key,
        .issuer = authority,
        .issuer_key = authority_key,
        .extensions = extensions,
        .extension_count = COUNT(extensions),
    };
    return new_certificate(&spec);
}
