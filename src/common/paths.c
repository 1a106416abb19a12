#include "common/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"

static void drop_last_component(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

/* Skips slashes, and returns the length of the component that follows. */
static size_t next_component(const char **path)
{
    *path += strspn(*path, "/");
    return strcspn(*path, "/");
}

char *relocated_dir(const char *actual, const char *here, const char *there)
{
    size_t length;
    while ((length = next_component(&here)) && length == next_component(&there) &&
           strncmp(here, there, length) == 0) {
        here += length;
        there += length;
    }
    char *common = xstrdup(actual);
    for (; (length = next_component(&here)); here += length)
        drop_last_component(common);
    char *dir = next_component(&there) ? xasprintf("%s/%s", common, there) : xstrdup(common);
    free(common);
    return dir;
}

char *installed_path(const char *here, const char *there, const char *name)
{
    static const char anchor;
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP))
        log_fatal("cannot find RHAC's own files: %s", dlerror());
    const char *file = object->l_name[0] ? object->l_name : "/proc/self/exe";
    char *actual = realpath(file, NULL);
    if (!actual)
        log_fatal("cannot find RHAC's own files: %s: %s", file, strerror(errno));
    drop_last_component(actual);
    char *dir = relocated_dir(actual, here, there), *path = xasprintf("%s/%s", dir, name);
    free(dir);
    free(actual);
    return path;
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    VEC(char) bytes = {0};
    do {
        VEC_RESERVE(bytes, bytes.count + BUFSIZ + 1);
        bytes.count += fread(bytes.at + bytes.count, 1, BUFSIZ, file);
    } while (!feof(file) && !ferror(file));
    bytes.at[bytes.count] = '\0';
    if (ferror(file))
        VEC_FREE(bytes);
    fclose(file);
    return bytes.at;
}
