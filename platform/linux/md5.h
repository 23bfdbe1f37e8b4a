#include <stddef.h>
#include <stdint.h>

enum { MD5_LANES = 16, MD5_BLOCK = 64 };

/* A span with no bytes ends a list of them. */
typedef struct {
  uint8_t *bytes;
  size_t size;
} Span;

/* Gives the span that has the next bytes, or else the list's end. */
static inline Span *use_up(Span *span, size_t size) {
  span->bytes += size;
  return (span->size -= size) > 0 ? span : span + 1;
}

typedef struct {
  uint32_t words[4];
  /* The start of a block whose end has yet to come. */
  uint8_t open[MD5_BLOCK], filled;
} __attribute__((packed)) Md5;

/* As JavaScript's numbers. */
typedef struct {
  double start, size;
} __attribute__((packed)) Range;

/* Adds `size` bytes, which are whole blocks, to each of `count` messages. Both arrays have
 * MD5_LANES places, and the spare ones are overwritten. */
void md5_add_blocks(int count, uint32_t (*states)[4], const uint8_t **bytes, size_t size);

/* Adds a list of pieces to each sum, and uses the lists up. */
void md5_add_pieces(int count, Md5 *const *sums, Span *const *lists);

/* Adds a range of an open file to each sum. Gives 0 unless all of them could be read. */
int md5_add_ranges(int count, Md5 *const *sums, int fd, const Range *ranges);
