#include "mapa/fatbin/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mapa/fatbin/container.h"
#include "mapa/ptx/ptx.h"

static int add_module(struct binary *binary, struct packed_ptx ptx, struct error *error)
{
    if (ptx.plain_size > BINARY_MAX_PTX - binary->plain_size)
        return fail(error, "it claims to hold more than %llu GiB of PTX", BINARY_MAX_PTX >> 30);
    binary->plain_size += ptx.plain_size;
    ptx.data = xmemdup(ptx.data, ptx.size);
    VEC_PUSH(binary->modules, ptx);
    return 0;
}

/* The linker may leave zeros between containers. Relocatable code is added to `parts`. */
static int read_containers(const char *data, size_t size, unsigned arch, struct binary *binary,
                           struct packed_ptx *parts, struct error *error)
{
    for (uint64_t at = 0, length = 0; at < size; at += length) {
        struct packed_ptx ptx;
        length = 1;
        if (!data[at])
            continue;
        if (fatbin_search(data + at, size - at, arch, &ptx, &length, error) < 0)
            return -1;
        if (ptx.data && parts)
            fatbin_add_part(parts, ptx);
        else if (ptx.data && add_module(binary, ptx, error) < 0)
            return -1;
    }
    return 0;
}

static int read_relocatable(const Elf_Data *data, unsigned arch, struct binary *binary,
                            struct error *error)
{
    struct packed_ptx parts = {0};
    int status = read_containers(data->d_buf, data->d_size, arch, binary, &parts, error);
    if (status == 0 && parts.data)
        status = add_module(binary, parts, error);
    free((void *)parts.data);
    return status;
}

static int elf_damaged(struct error *error)
{
    return fail(error, "damaged ELF file: %s", elf_errmsg(-1));
}

static int read_sections(Elf *elf, unsigned arch, struct binary *binary, struct error *error)
{
    size_t names, unread = 0;
    elf_rawfile(elf, &unread);
    if (elf_getshdrstrndx(elf, &names) < 0)
        return elf_damaged(error);
    if (!elf_nextscn(elf, NULL))
        return fail(error, "the ELF file has no section table: it may be cut short");
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name)
            return elf_damaged(error);
        bool relocatable = strcmp(name, "__nv_relfatbin") == 0;
        if (header.sh_type == SHT_NOBITS || (!relocatable && strcmp(name, ".nv_fatbin") != 0))
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        if (!data)
            return elf_damaged(error);
        if (data->d_size > unread)
            return fail(error, "damaged ELF file: its sections overlap");
        unread -= data->d_size;
        if ((relocatable
                 ? read_relocatable(data, arch, binary, error)
                 : read_containers(data->d_buf, data->d_size, arch, binary, NULL, error)) < 0)
            return -1;
    }
    return 0;
}

static int read_text(const char *data, size_t size, struct binary *binary, struct error *error)
{
    if (size > PTX_MAX_TEXT)
        return fail(error, "not an ELF file or a fat binary, and too long for PTX");
    if (size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0))
        return fail(error, "the file is in UTF-16: save it as UTF-8");
    /* PTX that was saved from memory ends in NULs. */
    while (size && !data[size - 1])
        size--;
    char *text = size ? xasprintf("%.*s", (int)size, data) : NULL;
    bool is_ptx = text && strlen(text) == size && fatbin_is_text(text);
    free(text);
    return is_ptx ? add_module(binary, (struct packed_ptx){data, size, size, PTX_PLAIN}, error)
                  : fail(error, "not an ELF file, a fat binary or PTX");
}

static int read_contents(Elf *elf, unsigned arch, struct binary *binary, struct error *error)
{
    static const uint32_t magic = FATBIN_MAGIC;
    if (elf_kind(elf) == ELF_K_ELF)
        return read_sections(elf, arch, binary, error);
    size_t size = 0;
    const char *data = elf_rawfile(elf, &size);
    if (data && size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0)
        return fail(error, "damaged ELF file: its header is cut short or of an unknown kind");
    if (data && size >= sizeof magic && memcmp(data, &magic, sizeof magic) == 0)
        return read_containers(data, size, arch, binary, NULL, error);
    return read_text(data, data ? size : 0, binary, error);
}

static int read_file(int fd, unsigned arch, struct binary *binary, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error, "not a regular file");
    if (!status.st_size)
        return fail(error, "the file is empty");
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!elf)
        return fail(error, "damaged ELF file, perhaps cut short: %s", elf_errmsg(-1));
    int result = read_contents(elf, arch, binary, error);
    elf_end(elf);
    return result < 0 || binary->modules.count ? result : fatbin_no_ptx(arch, error);
}

int binary_read(const char *path, unsigned arch, struct binary *binary, struct error *error)
{
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, "%s: %s", path, strerror(errno));
    struct error cause;
    int result = read_file(fd, arch, binary, &cause);
    close(fd);
    if (result == 0)
        return 0;
    binary_release(binary);
    return fail(error, "%s: %s", path, cause.text);
}

void binary_release(struct binary *binary)
{
    VEC_EACH (module, binary->modules)
        free((void *)module->data);
    VEC_FREE(binary->modules);
}
