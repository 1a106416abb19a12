/* Decompresses PTX. */
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "common/alloc.h"
#include "mapa/fatbin/fatbin.h"
#include "mapa/ptx/ptx.h"

static bool decompress(const struct packed_ptx *ptx, char *text)
{
    switch (ptx->packing) {
    case PTX_ZSTD:
        return ZSTD_decompress(text, ptx->plain_size, ptx->data, ptx->size) == ptx->plain_size;
    case PTX_LZ4:
        return LZ4_decompress_safe(ptx->data, text, (int)ptx->size, (int)ptx->plain_size) ==
               (int)ptx->plain_size;
    default:
        if (ptx->size != ptx->plain_size)
            return false;
        memcpy(text, ptx->data, ptx->size);
        return true;
    }
}

/* A part may end in NULs, which give way to a newline. */
static bool decompress_parts(const struct packed_ptx *whole, char *text)
{
    const char *at = whole->data, *end = at + whole->size;
    for (uint64_t room = whole->plain_size; at < end;) {
        struct packed_ptx part;
        if ((size_t)(end - at) < sizeof part)
            return false;
        memcpy(&part, at, sizeof part);
        part.data = at += sizeof part;
        if (part.size > (size_t)(end - at) || part.plain_size >= room || !decompress(&part, text))
            return false;
        at += part.size;
        room -= part.plain_size + 1;
        text += strnlen(text, part.plain_size);
        *text++ = '\n';
        *text = '\0';
    }
    return true;
}

char *fatbin_unpack(const struct packed_ptx *ptx, struct error *error)
{
    if (ptx->size > PTX_MAX_TEXT || ptx->plain_size > PTX_MAX_TEXT) {
        fail(error, "the PTX is longer than %u bytes", PTX_MAX_TEXT);
        return NULL;
    }
    char *text = xcalloc(ptx->plain_size + 1, 1);
    if (ptx->packing == PTX_PARTS ? decompress_parts(ptx, text) : decompress(ptx, text))
        return text;
    free(text);
    fail(error, "damaged fat binary: its PTX cannot be decompressed");
    return NULL;
}
