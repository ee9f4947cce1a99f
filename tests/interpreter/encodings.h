/* Random instruction bytes, with prefixes likely enough that every opcode map is reached. */
#pragma once

#include <stdint.h>

#define ENCODING_SIZE 32

void random_encoding(uint64_t *random, uint8_t ret[ENCODING_SIZE]);
