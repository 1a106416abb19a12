#include "runtime/client/builds.h"

#include <stdio.h>
#include <sys/stat.h>

#include "runtime/client/client.h"
#include "runtime/client/origin.h"

/* A link in the path is kept, since the library finds its dependencies from there. */
bool builds_describe(const char *path, struct routine_source *source)
{
    struct stat file;
    if (*path == '/')
        snprintf(source->path, sizeof source->path, "%s", path);
    else if (!realpath(path, source->path))
        return false;
    if (stat(source->path, &file) < 0)
        return false;
    source->file_size = file.st_size;
    source->environment = routine_environment();
    return true;
}

void builds_announce(struct client *client)
{
    /* Each with the model that most of its routines have. cuBLASLt comes with cuBLAS. */
    static const struct {
        enum library_kind kind;
        const char *model;
    } libraries[] = {{LIBRARY_BLAS, "dense"}, {LIBRARY_SPARSE, "sparse32"}, {LIBRARY_FFT, "dense"}};
    for (size_t i = 0; i < COUNT_OF(libraries) && client->job.splits; i++) {
        const char *path = origin_library_file(libraries[i].kind);
        struct routine_source source = {libraries[i].kind};
        if (!path || !builds_describe(path, &source))
            continue;
        snprintf(source.model, sizeof source.model, "%s", libraries[i].model);
        uint32_t image = modules_introduce_own(client, routines_models(client));
        if (image != NO_IMAGE)
            link_post(client, (struct request){REQUEST_LIBRARY, .naming.image = image}, &source,
                      sizeof source);
    }
}
