/* Feeds the lanes of md5.c with bytes that come in any sizes, from memory or from a file. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "md5.h"

/* The reads of all lanes fit a core's own cache. The gap keeps them out of each other's way there. */
enum { READ_BYTES = 32 * 1024, STRIDE = READ_BYTES + MD5_BLOCK };

static void add_blocks(int count, Md5 *const *sums, const uint8_t **bytes, size_t size) {
  uint32_t states[MD5_LANES][4] = {0};
  for (int lane = 0; lane < count; lane++) memcpy(states[lane], sums[lane]->words, sizeof *states);
  md5_add_blocks(count, states, bytes, size);
  for (int lane = 0; lane < count; lane++) memcpy(sums[lane]->words, states[lane], sizeof *states);
}

/* Sums the blocks that lie across pieces. Gives a piece that starts with a whole one, or the list's end. */
static Span *reach_whole_block(Md5 *sum, Span *piece) {
  while (piece->bytes != NULL && ((sum->filled %= MD5_BLOCK) > 0 || piece->size < MD5_BLOCK)) {
    size_t room = MD5_BLOCK - sum->filled, size = piece->size < room ? piece->size : room;
    const uint8_t *open[MD5_LANES] = {sum->open};
    memcpy(sum->open + sum->filled, piece->bytes, size);
    piece = use_up(piece, size);
    if ((sum->filled += size) == MD5_BLOCK) add_blocks(1, &sum, open, MD5_BLOCK);
  }
  return piece;
}

/* Each turn goes to the last whole block of the shortest piece, in all lanes that have any left. */
void md5_add_pieces(int count, Md5 *const *all, Span *const *lists) {
  Md5 *sums[MD5_LANES];
  Span *pieces[MD5_LANES];
  memcpy(sums, all, count * sizeof *sums);
  memcpy(pieces, lists, count * sizeof *pieces);
  for (;;) {
    for (int lane = count - 1; lane >= 0; lane--) {
      if ((pieces[lane] = reach_whole_block(sums[lane], pieces[lane]))->bytes != NULL) continue;
      count--;
      sums[lane] = sums[count], pieces[lane] = pieces[count];
    }
    if (count == 0) return;
    const uint8_t *bytes[MD5_LANES];
    size_t size = SIZE_MAX;
    for (int lane = 0; lane < count; lane++) {
      bytes[lane] = pieces[lane]->bytes;
      if (pieces[lane]->size < size) size = pieces[lane]->size;
    }
    add_blocks(count, sums, bytes, size -= size % MD5_BLOCK);
    for (int lane = 0; lane < count; lane++) pieces[lane] = use_up(pieces[lane], size);
  }
}

int md5_add_ranges(int count, Md5 *const *sums, int fd, const Range *ranges) {
  uint8_t *room = aligned_alloc(MD5_BLOCK, MD5_LANES * STRIDE);
  int64_t done[MD5_LANES] = {0};
  int is_whole = room != NULL;
  for (int has_more = 1; has_more && is_whole;) {
    Span spans[MD5_LANES][2] = {0}, *lists[MD5_LANES] = {0};
    has_more = 0;
    for (int lane = 0; lane < count; lane++) {
      int64_t left = (int64_t)ranges[lane].size - done[lane];
      uint8_t *bytes = room + lane * STRIDE;
      lists[lane] = spans[lane];
      if (left <= 0) continue;
      ssize_t size = pread(fd, bytes, left < READ_BYTES ? left : READ_BYTES, (int64_t)ranges[lane].start + done[lane]);
      if (size <= 0) is_whole = 0;
      else spans[lane][0] = (Span){bytes, size}, done[lane] += size, has_more = 1;
    }
    md5_add_pieces(count, sums, lists);
  }
  free(room);
  return is_whole;
}
