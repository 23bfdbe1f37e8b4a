#include <stddef.h>
#include <stdint.h>

enum { MD5_LANES = 8, MD5_BLOCK = 64 };

/* Adds `size` bytes, which are whole blocks, to each of `count` messages. Both arrays have
 * MD5_LANES places, and the spare ones are overwritten. */
void md5_add(int count, uint32_t (*states)[4], const uint8_t **bytes, size_t size);
