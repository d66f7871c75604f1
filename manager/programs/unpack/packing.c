#include "programs/unpack/packing.h"

#include <unistd.h>

bool packing_open(struct packing *packing, int fd)
{
    static const char gzip_magic[] = {0x1f, (char)0x8b, 0x08};
    struct archive_entry *whole;
    struct archive *archive = packing->archive = archive_read_new();
    if (!archive)
        mem_exhausted();
    archive_read_support_format_raw(archive);
    archive_read_support_filter_program_signature(archive, "gzip -dc", gzip_magic,
                                                  sizeof(gzip_magic));
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    if (archive_read_open_fd(archive, fd, sizeof(packing->block)) != ARCHIVE_OK ||
        archive_read_next_header(archive, &whole) != ARCHIVE_OK)
        return true; /* the first read fails */
    if (archive_filter_code(archive, 0) != ARCHIVE_FILTER_NONE)
        return true;
    packing_close(packing);
    lseek(fd, 0, SEEK_SET);
    return false;
}

ssize_t packing_read(struct packing *packing)
{
    ssize_t len = archive_read_data(packing->archive, packing->block, sizeof(packing->block));
    if (len < 0)
        packing->fault = "it is damaged or cut short";
    return len < 0 ? -1 : len;
}

void packing_close(struct packing *packing)
{
    archive_read_free(packing->archive);
    packing->archive = NULL;
}
