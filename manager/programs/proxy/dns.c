#include "programs/proxy/dns.h"

#include <string.h>

/* The numbers are in network byte order. */
struct dns_header {
    uint16_t id;
    uint16_t flags;
    uint16_t question_count;
    uint16_t answer_count;
    uint16_t authority_count;
    uint16_t additional_count;
};

enum {
    HEADER_SIZE = sizeof(struct dns_header),

    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE_MASK = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    RCODE_NO_SUCH_NAME = 3,

    TYPE_A = 1,
    CLASS_IN = 1,
    NAME_POINTER = 0xc0, /* in place of a label: the next byte is the offset of the name */
    TTL_SECONDS = 30,
};

/* What follows the name in a question for an IPv4 address. */
static const uint8_t type_and_class[] = {0, TYPE_A, 0, CLASS_IN};

/* A name with a dot after each label. */
struct dotted_name {
    char text[HOST_NAME_LENGTH_MAX + 1];
    size_t len;
    bool has_dot_in_label; /* it would then read as another name */
};

static bool is_standard_query(const uint8_t *packet)
{
    struct dns_header header;
    memcpy(&header, packet, sizeof(header));

    if (ntohs(header.flags) & (FLAG_RESPONSE | FLAG_OPCODE_MASK))
        return false;
    return ntohs(header.question_count) == 1;
}

/* Reads the name that follows the header. Returns the offset after it, or 0 if it is malformed. */
static size_t read_name(const uint8_t *packet, size_t len, struct dotted_name *name)
{
    size_t offset = HEADER_SIZE;

    for (;;) {
        size_t label_len = packet[offset++];
        if (label_len == 0)
            return offset;

        /* The packet must hold the label, and the next label's length too. */
        if (label_len > HOST_LABEL_LENGTH_MAX || offset + label_len >= len)
            return 0;
        if (name->len + label_len + 1 > sizeof(name->text))
            return 0;

        if (memchr(packet + offset, '.', label_len))
            name->has_dot_in_label = true;

        memcpy(name->text + name->len, packet + offset, label_len);
        name->len += label_len;
        name->text[name->len++] = '.';
        offset += label_len;
    }
}

bool dns_parse(const uint8_t *packet, size_t len, struct dns_query *query)
{
    if (len <= HEADER_SIZE || !is_standard_query(packet))
        return false;

    struct dotted_name name = {0};
    size_t name_end = read_name(packet, len, &name);
    if (name_end == 0 || name_end + sizeof(type_and_class) > len)
        return false;

    /* From here on the query gets an answer, if only that there is no such name. */
    *query = (struct dns_query){.len = name_end + sizeof(type_and_class)};
    if (name.has_dot_in_label)
        return true;
    if (!endpoint_set_host(&query->name, name.text, name.len))
        return true;
    if (query->name.is_address)
        return true;

    query->has_name = true;
    query->wants_address = memcmp(packet + name_end, type_and_class, sizeof(type_and_class)) == 0;
    return true;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query,
                  const struct in_addr *address)
{
    /* clang-format off */
    static const uint8_t record_start[] = {
        NAME_POINTER, HEADER_SIZE, /* the name in the question */
        0, TYPE_A,
        0, CLASS_IN,
        0, 0, 0, TTL_SECONDS,
        0, sizeof(*address),
    };
    /* clang-format on */

    struct dns_header header;
    memcpy(&header, packet, sizeof(header));

    uint16_t flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE;
    flags |= ntohs(header.flags) & FLAG_RECURSION_DESIRED;
    if (!query->has_name)
        flags |= RCODE_NO_SUCH_NAME;

    header.flags = htons(flags);
    header.answer_count = htons(address ? 1 : 0);
    header.authority_count = 0;
    header.additional_count = 0;
    memcpy(packet, &header, sizeof(header));

    /* The question stays as it is, and the record follows it. */
    size_t len = query->len;
    if (address) {
        memcpy(packet + len, record_start, sizeof(record_start));
        len += sizeof(record_start);
        memcpy(packet + len, address, sizeof(*address));
        len += sizeof(*address);
    }
    return len;
}
