/* Variables that look like settings, but are none. */
#pragma once

#include <stdbool.h>

#include "common/settings.h"

/* Whether a NAME or NAME=VALUE starts with RHAC_ in any case, and means nothing to RHAC. */
bool spelling_is_stray(const char *entry);

/* The setting that a stray variable was probably meant to be, or NULL. */
const struct setting *spelling_suggest(const char *entry);

/* Logs each variable of this process that has a suggestion. Others may be a site's own. */
void spelling_warn(void);
