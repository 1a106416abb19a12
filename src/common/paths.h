/* Finds RHAC's files in an install tree that may have been moved. */
#pragma once

/*
 * The path of `name` in the folder that was configured as `there`, for a caller whose own program
 * or library was configured to lie in `here`. The caller frees it. For example:
 *     installed_path(RHAC_BINDIR, RHAC_LIBEXECDIR, "rhacd")
 */
char *installed_path(const char *here, const char *there, const char *name);

/* The folder `there`, given that `here` is now at `actual`. The caller frees it. */
char *relocated_dir(const char *actual, const char *here, const char *there);

/* The contents of a file, with a NUL after them, or NULL. The caller frees them. */
char *read_file(const char *path);
