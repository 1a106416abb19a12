#include "common/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

char *read_all(int fd, size_t limit, size_t *size)
{
    VEC(char) bytes = {0};
    ssize_t part;
    do {
        VEC_RESERVE(bytes, bytes.count + BUFSIZ + 1);
        part =
            TEMP_FAILURE_RETRY(read(fd, bytes.at + bytes.count, bytes.capacity - bytes.count - 1));
        bytes.count += part > 0 ? part : 0;
    } while (part > 0 && bytes.count <= limit);
    if (part) {
        errno = part > 0 ? EFBIG : errno;
        free(bytes.at);
        return NULL;
    }
    bytes.at[bytes.count] = '\0';
    if (size)
        *size = bytes.count;
    return bytes.at;
}

char *read_file(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *bytes = read_all(fd, READ_FILE_MAX, size);
    close(fd);
    return bytes;
}
