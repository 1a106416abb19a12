/* The forms that a report is shown in. The caller checks `out` for errors. */
#pragma once

#include "cmd/report/stored.h"

void view_text(const struct stored *report, FILE *out);
void view_page(const struct stored *report, FILE *out);

/* The report must have times. */
void view_trace(const struct stored *report, FILE *out);
