/* MD5's block function (RFC 1321), for several messages at once: one in each lane of a vector. */
#include "md5.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

typedef uint32_t Four __attribute__((vector_size(16)));

/* The whole part of 2^32 times the size of the sine of 1, 2, and so on. */
#define SINE(step) ((uint32_t)(__builtin_fabs(__builtin_sin((step) + 1)) * 4294967296.0))
#define SINES_4(step) SINE(step), SINE(step + 1), SINE(step + 2), SINE(step + 3)
#define SINES_16(step) SINES_4(step), SINES_4(step + 4), SINES_4(step + 8), SINES_4(step + 12)
/* Not const, since a vector is filled more quickly from memory than from an instruction. */
static uint32_t sines[64] = {SINES_16(0), SINES_16(16), SINES_16(32), SINES_16(48)};

/* The sums are ordered so that the least work waits for `b`, which the step before has made.
 * SETTLE keeps the compiler from ordering them anew, which takes a fifth longer. */
#define STEP(mix, a, b, c, d, step, word, turn) \
  a += words[(word) % 16] + sines[step];         \
  a += mix##_EARLY(c, d);                       \
  SETTLE(a)                                     \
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
#define G(b, c, d) (b & d)
#define H(b, c, d) (b ^ (c ^ d))
#define I(b, c, d) (c ^ (b | ~d))
/* G's two halves share no bit, so one can be added before `b` is known. */
#define G_EARLY(c, d) (c & ~d)
#define F_EARLY(c, d) 0
#define H_EARLY(c, d) 0
#define I_EARLY(c, d) 0

/* Adds the block in `words` to `state`. Both may hold numbers or vectors. */
#define ADD_BLOCK(Word)                                        \
  Word a = state[0], b = state[1], c = state[2], d = state[3]; \
  ROUND(F, 0, 0, 1, 7, 12, 17, 22)                             \
  ROUND(G, 16, 1, 5, 5, 9, 14, 20)                             \
  ROUND(H, 32, 5, 3, 4, 11, 16, 23)                            \
  ROUND(I, 48, 0, 7, 6, 10, 15, 21)                            \
  state[0] += a, state[1] += b, state[2] += c, state[3] += d;

#define SETTLE(word) __asm__("" : "+r"(word));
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
INLINE void transpose(const uint8_t *const *bytes, size_t at, Four *out, int stride) {
  const Four low = {0, 4, 1, 5}, high = {2, 6, 3, 7}, front = {0, 1, 4, 5}, back = {2, 3, 6, 7};
  Four in[4];
#pragma GCC unroll 4
  for (int lane = 0; lane < 4; lane++) memcpy(&in[lane], bytes[lane] + at, sizeof *in);
  Four p = __builtin_shuffle(in[0], in[1], low), q = __builtin_shuffle(in[2], in[3], low);
  Four r = __builtin_shuffle(in[0], in[1], high), s = __builtin_shuffle(in[2], in[3], high);
  out[0] = __builtin_shuffle(p, q, front), out[stride] = __builtin_shuffle(p, q, back);
  out[2 * stride] = __builtin_shuffle(r, s, front), out[3 * stride] = __builtin_shuffle(r, s, back);
}

INLINE void transpose_block(const uint8_t *const *bytes, size_t at, Four *out, int fours) {
#pragma GCC unroll 16
  for (int index = 0; index < 4 * fours; index++) {
    int word = index / fours * 4, four = index % fours;
    transpose(bytes + 4 * four, at + 4 * word, out + word * fours + four, fours);
  }
}

/* Defines a function that adds to `width` messages. Without its empty assembly, the compiler moves
 * each word by itself, and copies the sines to the stack. */
#define ADD_TO_MANY(name, width)                                                       \
  static void name(uint32_t(*kept)[4], const uint8_t *const *bytes, size_t size) {     \
    typedef uint32_t Lanes __attribute__((vector_size(4 * width)));                    \
    union {                                                                            \
      Four fours[4 * width];                                                           \
      Lanes whole[16];                                                                 \
    } block;                                                                           \
    Lanes state[4], *words = block.whole;                                              \
    for (int at = 0; at < 4 * width; at++) state[at % 4][at / 4] = kept[at / 4][at % 4]; \
    for (size_t at = 0; at < size; at += MD5_BLOCK) {                                  \
      transpose_block(bytes, at, block.fours, width / 4);                              \
      __asm__("" : "+m"(block), "+m"(sines));                                          \
      ADD_BLOCK(Lanes)                                                                 \
    }                                                                                  \
    for (int at = 0; at < 4 * width; at++) kept[at / 4][at % 4] = state[at % 4][at / 4]; \
  }

#undef SETTLE
#define SETTLE(word)
ADD_TO_MANY(add_to_8, 8)

#ifdef __x86_64__
#undef SETTLE
#define SETTLE(word) __asm__("" : "+v"(word));
__attribute__((target("avx2"))) ADD_TO_MANY(add_to_8_by_avx2, 8)
__attribute__((target("avx512vl"))) ADD_TO_MANY(add_to_8_by_avx512, 8)
__attribute__((target("avx512vl"))) ADD_TO_MANY(add_to_16_by_avx512, 16)
#endif

void md5_add_blocks(int count, uint32_t (*states)[4], const uint8_t **bytes, size_t size) {
  for (int spare = count; spare < MD5_LANES; spare++) bytes[spare] = bytes[0];
  __auto_type add = add_to_8;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) add = add_to_8_by_avx2;
  if (__builtin_cpu_supports("avx512vl")) add = add_to_8_by_avx512;
  if (__builtin_cpu_supports("avx512vl") && count > 8) return add_to_16_by_avx512(states, bytes, size);
#endif
  for (int first = 0; first < count; first += 8) {
    if (first == count - 1) add_to_one(states[first], bytes[first], size);
    else add(states + first, bytes + first, size);
  }
}
