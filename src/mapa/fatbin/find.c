/* Walks the headers of a fat binary. This runs inside users' programs. */
#include <elf.h>
#include <string.h>

#include "common/alloc.h"
#include "common/mark.h"
#include "mapa/fatbin/container.h"

static bool runs_on(const struct fatbin_entry *entry, unsigned arch)
{
    if (!arch)
        return true;
    if (entry->flags & FATBIN_ONE_ARCH)
        return entry->arch == arch;
    if (entry->flags & FATBIN_ONE_FAMILY && entry->arch / 10 != arch / 10)
        return false;
    return entry->arch <= arch;
}

/* As in the driver, the more specific of two variants for one architecture wins. */
static uint64_t preference(const struct fatbin_entry *entry)
{
    unsigned specific = entry->flags & FATBIN_ONE_ARCH ? 2 : !!(entry->flags & FATBIN_ONE_FAMILY);
    return 3ull * entry->arch + specific + 1;
}

static int describe(const struct fatbin_entry *entry, const char *payload, struct packed_ptx *ptx,
                    struct error *error)
{
    *ptx = (struct packed_ptx){payload, entry->payload_size, entry->payload_size, PTX_PLAIN,
                               entry->arch};
    if (entry->flags & FATBIN_ZLIB)
        return fail(error, "the PTX is compressed in an old format: rebuild with a newer nvcc");
    if (!(entry->flags & (FATBIN_ZSTD | FATBIN_LZ4)))
        return 0;
    if (entry->packed_size > entry->payload_size)
        return fail(error, "damaged fat binary: compressed PTX is larger than its entry");
    ptx->packing = entry->flags & FATBIN_ZSTD ? PTX_ZSTD : PTX_LZ4;
    ptx->size = entry->packed_size;
    ptx->plain_size = entry->plain_size;
    return 0;
}

static int search_entries(const char *at, uint64_t left, unsigned arch, struct packed_ptx *ptx,
                          struct error *error)
{
    uint64_t best = 0;
    while (left) {
        struct fatbin_entry entry;
        if (left < sizeof entry)
            return fail(error, "damaged fat binary: an entry is cut short");
        memcpy(&entry, at, sizeof entry);
        if (entry.header_size < sizeof entry || entry.header_size > left ||
            entry.payload_size > left - entry.header_size)
            return fail(error, "damaged fat binary: an entry does not fit in it");
        if (entry.kind == FATBIN_PTX && runs_on(&entry, arch) && preference(&entry) > best) {
            best = preference(&entry);
            if (describe(&entry, at + entry.header_size, ptx, error) < 0)
                return -1;
        }
        at += entry.header_size + entry.payload_size;
        left -= entry.header_size + entry.payload_size;
    }
    return 0;
}

int fatbin_search(const void *container, uint64_t room, unsigned arch, struct packed_ptx *ptx,
                  uint64_t *size, struct error *error)
{
    struct fatbin_header header = {0};
    *ptx = (struct packed_ptx){0};
    memcpy(&header, container, room < sizeof header ? room : sizeof header);
    if (header.magic != FATBIN_MAGIC)
        return fail(error, "damaged fat binary: it has no header");
    if (room >= sizeof header && header.version != 1)
        return fail(error, "fat binaries of version %u are not supported", header.version);
    if (header.header_size < sizeof header || header.header_size > room ||
        header.size > room - header.header_size)
        return fail(error, "damaged fat binary: it is cut short");
    *size = header.header_size + header.size;
    return search_entries((const char *)container + header.header_size, header.size, arch, ptx,
                          error);
}

int fatbin_no_ptx(unsigned arch, struct error *error)
{
    if (!arch)
        return fail(error, "no PTX in the binary: add -gencode arch=compute_XX,code=compute_XX "
                           "for your GPU's architecture");
    return fail(error, "no PTX in the binary: add -gencode arch=compute_%u,code=compute_%u", arch,
                arch);
}

bool fatbin_is_text(const char *text)
{
    text = text_after_mark(text);
    text += strspn(text, " \t\r\n");
    return strncmp(text, "//", 2) == 0 || strncmp(text, "/*", 2) == 0 ||
           strncmp(text, ".version", 8) == 0;
}

static int find_in_container(const void *container, unsigned arch, struct packed_ptx *ptx,
                             struct error *error)
{
    uint64_t size;
    return fatbin_search(container, PTRDIFF_MAX, arch, ptx, &size, error);
}

/* A power of two, so that many small parts take linear time. */
static size_t room_for(size_t size)
{
    return size ? (size_t)2 << (63 - __builtin_clzll(size)) : 0;
}

void fatbin_add_part(struct packed_ptx *whole, struct packed_ptx part)
{
    size_t capacity = room_for(whole->size);
    char *data =
        xgrow((void *)whole->data, &capacity, room_for(whole->size + sizeof part + part.size), 1);
    memcpy(data + whole->size + sizeof part, part.data, part.size);
    part.data = NULL;
    memcpy(data + whole->size, &part, sizeof part);
    /* A sum that is past the limit must not wrap around. */
    uint64_t plain_size = part.plain_size < UINT32_MAX ? part.plain_size : UINT32_MAX;
    *whole = (struct packed_ptx){data, whole->size + sizeof part + part.size,
                                 whole->plain_size + plain_size + 1, PTX_PARTS,
                                 part.arch > whole->arch ? part.arch : whole->arch};
}

/* With -rdc=true the container holds only linked machine code, and the PTX is in its parts. */
static int find_in_wrapper(const struct fatbin_wrapper *wrapper, unsigned arch,
                           struct packed_ptx *ptx, struct error *error)
{
    if (find_in_container(wrapper->container, arch, ptx, error) < 0)
        return -1;
    if (ptx->data || wrapper->version != 2 || !wrapper->parts)
        return 0;
    for (const void *const *part = wrapper->parts; *part; part++) {
        struct packed_ptx found;
        if (find_in_container(*part, arch, &found, error) < 0) {
            free((void *)ptx->data);
            return -1;
        }
        if (found.data)
            fatbin_add_part(ptx, found);
    }
    return 0;
}

/* Stops at the first difference, since text may be shorter than a magic number. */
static bool has_magic(const void *image, uint32_t magic)
{
    return strncmp(image, (const char *)&magic, sizeof magic) == 0;
}

int fatbin_check_file(const void *contents, size_t size, struct error *error)
{
    struct packed_ptx ptx;
    uint64_t used;
    if (!size)
        return fail(error, "the file is empty");
    if (has_magic(contents, FATBIN_WRAPPER_MAGIC))
        return fail(error, "the file holds addresses in the place of a fat binary");
    return has_magic(contents, FATBIN_MAGIC) ? fatbin_search(contents, size, 0, &ptx, &used, error)
                                             : 0;
}

int fatbin_find_ptx(const void *image, unsigned arch, struct packed_ptx *ptx, struct error *error)
{
    int status = 0;
    *ptx = (struct packed_ptx){0};
    if (has_magic(image, FATBIN_WRAPPER_MAGIC))
        status = find_in_wrapper(image, arch, ptx, error);
    else if (has_magic(image, FATBIN_MAGIC))
        status = find_in_container(image, arch, ptx, error);
    else if (fatbin_is_text(image))
        *ptx = (struct packed_ptx){image, strlen(image), strlen(image), PTX_PLAIN, 0};
    else if (strncmp(image, ELFMAG, SELFMAG) != 0)
        return fail(error, "the module is not a fat binary, a cubin or PTX");
    if (status == 0 && !ptx->data)
        status = fatbin_no_ptx(arch, error);
    if (status < 0)
        ptx->data = NULL;
    else if (ptx->packing != PTX_PARTS)
        ptx->data = xmemdup(ptx->data, ptx->size);
    return status;
}
