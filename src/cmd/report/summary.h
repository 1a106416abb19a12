/* A report in words, for the terminal and the page alike. */
#pragma once

#include "cmd/report/stored.h"

/*
 * {"job": FACTS, "kernels": [{"name": ..., "facts": FACTS}], "ranks": ROWS, "notes": [...]}
 * FACTS are [label, text] pairs. ROWS are lists of text, with the headings first. Kernels come
 * longest first. Nothing is escaped.
 */
json_t *summary_of(const struct stored *report);
