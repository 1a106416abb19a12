/* From the form of an address to regions. */
#pragma once

#include "mapa/profile/facts.h"
#include "mapa/profile/footprint.h"

/* Adds touches for `bytes` bytes at each value of `address`. All the values lie in `span`. */
void touches_add(struct footprint *footprint, struct facts *facts, const struct form *address,
                 struct range span, uint32_t bytes, enum touch_kind kind);

/* Adds one touch. It is joined with any other where that adds no byte. */
void touches_merge(struct footprint *footprint, struct touch touch);
