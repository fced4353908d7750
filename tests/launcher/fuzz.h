#pragma once

#include <stdint.h>
#include <stdlib.h>

/* libFuzzer keeps the input only if the process dies by a signal. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
