#include "runtime/job/blob.h"

#include "runtime/base/error.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };

void rcoll_pack_raw(struct rcoll_packer *packer, const void *data, size_t bytes)
{
    if (packer->failed || bytes == 0)
        return;
    struct rcoll_blob *blob = &packer->blob;
    if (!blob->data || blob->bytes + bytes > packer->capacity) {
        packer->capacity = 2 * (blob->bytes + bytes);
        void *grown = realloc(blob->data, packer->capacity);
        packer->failed = !grown;
        if (!grown)
            return;
        blob->data = grown;
    }
    memcpy((char *)blob->data + blob->bytes, data, bytes);
    blob->bytes += bytes;
}

void rcoll_pack_number(struct rcoll_packer *packer, int64_t number)
{
    /* The sign goes in the lowest bit, so that small negative numbers are short too. */
    uint64_t rest = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    uint8_t digits[64 / DIGIT_BITS + 1];
    size_t count = 0;
    for (; rest >= MORE_DIGITS; rest >>= DIGIT_BITS)
        digits[count++] = (uint8_t)(rest | MORE_DIGITS);
    digits[count++] = (uint8_t)rest;
    rcoll_pack_raw(packer, digits, count);
}

void rcoll_pack_text(struct rcoll_packer *packer, const char *text)
{
    rcoll_pack_raw(packer, text, strlen(text) + 1);
}

void rcoll_pack_blob(struct rcoll_packer *packer, struct rcoll_blob blob)
{
    rcoll_pack_number(packer, (int64_t)blob.bytes);
    rcoll_pack_raw(packer, blob.data, blob.bytes);
}

int rcoll_pack_end(struct rcoll_packer *packer, struct rcoll_blob *blob)
{
    if (packer->failed) {
        free(packer->blob.data);
        return rcoll_out_of_memory();
    }
    *blob = packer->blob;
    return RCOLL_OK;
}

struct rcoll_unpacker rcoll_unpacker_of(struct rcoll_blob blob)
{
    return (struct rcoll_unpacker){blob.data, blob.bytes, false};
}

/* Returns NULL if there are no such bytes. */
static const char *take(struct rcoll_unpacker *unpacker, size_t bytes)
{
    if (bytes > unpacker->left)
        *unpacker = (struct rcoll_unpacker){.bad = true};
    const char *start = unpacker->at;
    if (!start || bytes == 0)
        return NULL;
    unpacker->at += bytes;
    unpacker->left -= bytes;
    return start;
}

void rcoll_unpack_raw(struct rcoll_unpacker *unpacker, void *data, size_t bytes)
{
    const char *start = take(unpacker, bytes);
    if (start)
        memcpy(data, start, bytes);
    else
        memset(data, 0, bytes);
}

int64_t rcoll_unpack_number(struct rcoll_unpacker *unpacker)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        const uint8_t *digit = (const uint8_t *)take(unpacker, 1);
        if (!digit)
            return 0;
        bits |= (uint64_t)(*digit % MORE_DIGITS) << shift;
        if (*digit < MORE_DIGITS)
            break;
    }
    return (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
}

const char *rcoll_unpack_text(struct rcoll_unpacker *unpacker)
{
    const char *text = take(unpacker, (unpacker->at ? strnlen(unpacker->at, unpacker->left) : 0) + 1);
    return text ? text : "";
}

struct rcoll_blob rcoll_unpack_blob(struct rcoll_unpacker *unpacker)
{
    size_t bytes = (size_t)rcoll_unpack_number(unpacker);
    const char *data = take(unpacker, bytes);
    return (struct rcoll_blob){(void *)data, data ? bytes : 0};
}

int rcoll_blob_copy(struct rcoll_blob blob, struct rcoll_blob *copy)
{
    *copy = (struct rcoll_blob){0};
    if (blob.bytes == 0)
        return RCOLL_OK;
    void *data = malloc(blob.bytes);
    if (!data)
        return rcoll_out_of_memory();
    *copy = (struct rcoll_blob){memcpy(data, blob.data, blob.bytes), blob.bytes};
    return RCOLL_OK;
}
