/* libdeflate for the shim. src/osspecific/linux/syscalls.ts declares this. */
#include <stddef.h>
#include <stdint.h>
#ifndef WITHOUT_LIBDEFLATE
#include <libdeflate.h>
#endif

/* Gives the size of a whole deflate stream, or 0 if it doesn't fit. The first call's level stays. */
int32_t sys_deflate(const uint8_t *plain, size_t size, uint8_t *into, size_t room, int32_t level) {
#ifndef WITHOUT_LIBDEFLATE
  static struct libdeflate_compressor *compressor;
  if (compressor == NULL) compressor = libdeflate_alloc_compressor(level);
  if (compressor != NULL) return libdeflate_deflate_compress(compressor, plain, size, into, room);
#endif
  return 0;
}
