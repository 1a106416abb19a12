/* Checks that Slurm finds the plugins, and that they were built for it. */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <slurm/slurm_version.h>
#include <string.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "common/alloc.h"
#include "common/paths.h"

/* The version of a release such as "slurm-wlm 22.05.8", or 0. */
static uint32_t parse_version(const char *text)
{
    char *at = (char *)text + strcspn(text, "0123456789");
    uint32_t version = 0;
    for (int part = 0; part < 3; part++, at += *at == '.')
        version = version << 8 | (strtoul(at, &at, 10) & 0xff);
    return version;
}

static uint32_t word_at(Elf *elf, const GElf_Sym *symbol)
{
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Shdr header;
    uint32_t word = 0;
    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return 0;
    uint64_t offset = symbol->st_value - header.sh_addr;
    if (data->d_size >= sizeof word && offset <= data->d_size - sizeof word)
        memcpy(&word, (char *)data->d_buf + offset, sizeof word);
    return word;
}

/* The version that a plugin declares, or 0. Only Slurm's own programs could load it. */
static uint32_t declared_version(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && strcmp(name, "plugin_version") == 0)
                return word_at(elf, &symbol);
        }
    }
    return 0;
}

static void check_plugin(const char *path, const char *release)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *fault = fd < 0 ? strerror(errno) : "it is damaged";
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    uint32_t version = declared_version(elf);
    elf_end(elf);
    if (fd >= 0)
        close(fd);

    if (!version) {
        found(FAILURE, "plugins", "cannot read %s: %s", path, fault);
        fix("install RHAC's plugins again, readable by all");
    } else if (version != parse_version(release)) {
        found(FAILURE, "plugins", "%s was built for Slurm %u.%02u.%u, but this is %s", path,
              SLURM_VERSION_MAJOR(version), SLURM_VERSION_MINOR(version),
              SLURM_VERSION_MICRO(version), release);
        fix("rebuild RHAC against this Slurm's headers (--with-slurm=DIR), and install it");
    } else {
        found(PASSED, "plugins", "%s is for %s", path, release);
    }
}

/* The first such file in a list of folders, or NULL. The caller frees it. */
static char *find_plugin(const char *folders, const char *name)
{
    char *copy = xstrdup(folders), *rest = copy, *path = NULL;
    for (const char *folder; !path && (folder = strsep(&rest, ":"));) {
        path = xasprintf("%s/%s", folder, name);
        if (access(path, F_OK) < 0) {
            free(path);
            path = NULL;
        }
    }
    free(copy);
    return path;
}

void check_plugins(const char *plugin_dir, const char *release)
{
    static const char *const names[] = {"cli_filter_rhac.so", "gres_rhac.so"};
    char *own = installed_path(RHAC_LIBEXECDIR, RHAC_PLUGINDIR, "");
    own[strlen(own) - 1] = '\0';
    const char *folders = plugin_dir ? plugin_dir : own;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = find_plugin(folders, names[i]), *mine = find_plugin(own, names[i]);
        if (path) {
            check_plugin(path, release);
        } else {
            found(FAILURE, "plugins", "%s is not in %s", names[i], folders);
            if (mine)
                fix("set PluginDir=%s:%s in slurm.conf " RESTART, folders, own);
            else
                fix("install RHAC's plugins (the package rhac-slurm, or make install)");
        }
        free(mine);
        free(path);
    }
    free(own);
}
