/* MD5's block function (RFC 1321), for several messages at once: one in each lane of a vector. */
#include "md5.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

typedef uint32_t Lanes __attribute__((vector_size(4 * MD5_LANES)));
typedef uint32_t Four __attribute__((vector_size(16)));

/* The whole part of 2^32 times the size of the sine of 1, 2, and so on. */
#define SINE(step) ((uint32_t)(__builtin_fabs(__builtin_sin((step) + 1)) * 4294967296.0))
#define SINES_4(step) SINE(step), SINE(step + 1), SINE(step + 2), SINE(step + 3)
#define SINES_16(step) SINES_4(step), SINES_4(step + 4), SINES_4(step + 8), SINES_4(step + 12)
/* Not const, since a vector is filled more quickly from memory than from an instruction. */
static uint32_t sines[64] = {SINES_16(0), SINES_16(16), SINES_16(32), SINES_16(48)};

/* The sums are ordered so that the least work waits for `b`, which the step before has made. */
#define STEP(mix, a, b, c, d, step, word, turn) \
  a += words[(word) % 16] + sines[step];         \
  a += mix(b, c, d);                            \
  a = b + (a << turn | a >> (32 - turn));
#define FOUR_STEPS(mix, step, first, stride, t0, t1, t2, t3)        \
  STEP(mix, a, b, c, d, step, first + stride * (step), t0)          \
  STEP(mix, d, a, b, c, step + 1, first + stride * (step + 1), t1)  \
  STEP(mix, c, d, a, b, step + 2, first + stride * (step + 2), t2)  \
  STEP(mix, b, c, d, a, step + 3, first + stride * (step + 3), t3)
#define ROUND(mix, step, ...)            \
  FOUR_STEPS(mix, step, __VA_ARGS__)     \
  FOUR_STEPS(mix, step + 4, __VA_ARGS__) \
  FOUR_STEPS(mix, step + 8, __VA_ARGS__) \
  FOUR_STEPS(mix, step + 12, __VA_ARGS__)

#define F(b, c, d) (d ^ (b & (c ^ d)))
#define G(b, c, d) ((b & d) | (c & ~d))
#define H(b, c, d) (b ^ (c ^ d))
#define I(b, c, d) (c ^ (b | ~d))

/* Adds the block in `words` to `state`. Both may hold numbers or vectors. */
#define ADD_BLOCK(Word)                                        \
  Word a = state[0], b = state[1], c = state[2], d = state[3]; \
  ROUND(F, 0, 0, 1, 7, 12, 17, 22)                             \
  ROUND(G, 16, 1, 5, 5, 9, 14, 20)                             \
  ROUND(H, 32, 5, 3, 4, 11, 16, 23)                            \
  ROUND(I, 48, 0, 7, 6, 10, 15, 21)                            \
  state[0] += a, state[1] += b, state[2] += c, state[3] += d;

/* Alone, a message is quicker without vectors. */
static void add_to_one(uint32_t *kept, const uint8_t *bytes, size_t size) {
  uint32_t state[4], words[16];
  memcpy(state, kept, sizeof state);
  for (size_t at = 0; at < size; at += MD5_BLOCK) {
    memcpy(words, bytes + at, sizeof words);
    ADD_BLOCK(uint32_t)
  }
  memcpy(kept, state, sizeof state);
}

/* Turns four words of each of four messages into four vectors, with one word of each. */
INLINE void transpose(const uint8_t *const *bytes, size_t at, Four (*out)[2], int half) {
  const Four low = {0, 4, 1, 5}, high = {2, 6, 3, 7}, front = {0, 1, 4, 5}, back = {2, 3, 6, 7};
  Four in[4];
#pragma GCC unroll 4
  for (int lane = 0; lane < 4; lane++) memcpy(&in[lane], bytes[lane] + at, sizeof *in);
  Four p = __builtin_shuffle(in[0], in[1], low), q = __builtin_shuffle(in[2], in[3], low);
  Four r = __builtin_shuffle(in[0], in[1], high), s = __builtin_shuffle(in[2], in[3], high);
  out[0][half] = __builtin_shuffle(p, q, front), out[1][half] = __builtin_shuffle(p, q, back);
  out[2][half] = __builtin_shuffle(r, s, front), out[3][half] = __builtin_shuffle(r, s, back);
}

INLINE void add_to_all(uint32_t (*kept)[4], const uint8_t *const *bytes, size_t size) {
  union {
    Four halves[16][2];
    Lanes whole[16];
  } block;
  Lanes state[4], *words = block.whole;
  for (int lane = 0; lane < MD5_LANES; lane++) {
    for (int word = 0; word < 4; word++) state[word][lane] = kept[lane][word];
  }
  for (size_t at = 0; at < size; at += MD5_BLOCK) {
#pragma GCC unroll 4
    for (int word = 0; word < 16; word += 4) {
      transpose(bytes, at + 4 * word, block.halves + word, 0);
      transpose(bytes + 4, at + 4 * word, block.halves + word, 1);
    }
    /* Otherwise the compiler moves each word by itself, and copies the sines to the stack. */
    __asm__("" : "+m"(block), "+m"(sines));
    ADD_BLOCK(Lanes)
  }
  for (int lane = 0; lane < MD5_LANES; lane++) {
    for (int word = 0; word < 4; word++) kept[lane][word] = state[word][lane];
  }
}

#ifdef __x86_64__
__attribute__((target("avx512vl"))) static void add_by_avx512(uint32_t (*states)[4], const uint8_t *const *bytes, size_t size) {
  add_to_all(states, bytes, size);
}

__attribute__((target("avx2"))) static void add_by_avx2(uint32_t (*states)[4], const uint8_t *const *bytes, size_t size) {
  add_to_all(states, bytes, size);
}
#endif

void md5_add(int count, uint32_t (*states)[4], const uint8_t **bytes, size_t size) {
  if (count == 1) return add_to_one(states[0], bytes[0], size);
  for (int spare = count; spare < MD5_LANES; spare++) bytes[spare] = bytes[0];
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl")) return add_by_avx512(states, bytes, size);
  if (__builtin_cpu_supports("avx2")) return add_by_avx2(states, bytes, size);
#endif
  add_to_all(states, bytes, size);
}
