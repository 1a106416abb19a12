/* Finds RHAC's files in an install tree that may have been moved. */
#pragma once

#include <stddef.h>

#define READ_FILE_MAX ((size_t)4 << 30)

/*
 * The path of `name` in the folder that was configured as `there`, for a caller whose own program
 * or library was configured to lie in `here`. The caller frees it. For example:
 *     installed_path(RHAC_BINDIR, RHAC_LIBEXECDIR, "rhacd")
 */
char *installed_path(const char *here, const char *there, const char *name);

/* The folder `there`, given that `here` is now at `actual`. The caller frees it. */
char *relocated_dir(const char *actual, const char *here, const char *there);

/*
 * The rest of a file, with a NUL after it, which the caller frees. `size` may be NULL. On failure
 * it returns NULL and sets errno, to EFBIG past `limit` bytes.
 */
char *read_all(int fd, size_t limit, size_t *size);

/* The same for a whole file of up to READ_FILE_MAX bytes. */
char *read_file(const char *path, size_t *size);
