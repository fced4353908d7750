/* The values that ranks pass through the bootstrap. Every host gets a copy of each, so they are packed
 * tightly: a number takes one byte for every seven bits that it needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `data` comes from malloc, and is NULL if there are no bytes. */
struct rcoll_blob {
    void *data;
    size_t bytes;
};

/* It starts as zeros, and remembers a failure until the end, so that the calls between need no checks. */
struct rcoll_packer {
    struct rcoll_blob blob;
    size_t capacity;
    bool failed;
};

void rcoll_pack_raw(struct rcoll_packer *packer, const void *data, size_t bytes);
void rcoll_pack_number(struct rcoll_packer *packer, int64_t number);
void rcoll_pack_text(struct rcoll_packer *packer, const char *text);
/* Packs the length too. */
void rcoll_pack_blob(struct rcoll_packer *packer, struct rcoll_blob blob);
/* Hands over what was packed, or frees it if memory ran out. */
int rcoll_pack_end(struct rcoll_packer *packer, struct rcoll_blob *blob);

/* After a field that is missing, `bad` is set, and all fields read as zero or empty. */
struct rcoll_unpacker {
    const char *at;
    size_t left;
    bool bad;
};

struct rcoll_unpacker rcoll_unpacker_of(struct rcoll_blob blob);
void rcoll_unpack_raw(struct rcoll_unpacker *unpacker, void *data, size_t bytes);
int64_t rcoll_unpack_number(struct rcoll_unpacker *unpacker);
/* What these two return lies within the packed data, and is not aligned. */
const char *rcoll_unpack_text(struct rcoll_unpacker *unpacker);
struct rcoll_blob rcoll_unpack_blob(struct rcoll_unpacker *unpacker);

int rcoll_blob_copy(struct rcoll_blob blob, struct rcoll_blob *copy);
