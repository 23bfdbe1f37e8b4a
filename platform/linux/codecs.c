/* libdeflate and ISA-L as an addon of Node. src/base/codecs.ts describes each function.
 * Packing and unpacking are done on Node's threads. */
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <node_api.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT, OUTPUT, STATE, BUFFERS };
enum { FAILED = -1, UNFINISHED, FINISHED };
/* What `leave_open` may add to a stream. */
enum { ENDING_BYTES = 6 };
/* Each block takes time, and a step could send empty ones. libdeflate's hold 5,000 bytes or more. */
enum { MOST_BLOCKS = 1024 };

typedef struct {
  uint8_t *bytes[BUFFERS];
  size_t size[BUFFERS];
  /* They keep the buffers alive, even if the caller has left. */
  napi_ref held[BUFFERS];
  int32_t level, outcome;
  uint32_t taken, made;
  napi_deferred promise;
  napi_async_work work;
} Job;

typedef struct {
  uint8_t *bytes;
  size_t room, size;
} Plain;

/* Inflates the deflate block that starts at bit `start`, and gives the bit after it, or 0. ISA-L is
 * told that the block is the last, and so stops there. */
static size_t inflate_block(uint8_t *stream, size_t size, size_t start, Plain *plain) {
  static __thread struct inflate_state state;
  size_t history = plain->size < ISAL_DEF_HIST_SIZE ? plain->size : ISAL_DEF_HIST_SIZE;
  isal_inflate_init(&state);
  isal_inflate_set_dict(&state, plain->bytes + plain->size - history, history);
  state.read_in = stream[start / 8] >> start % 8 | 1;
  state.read_in_length = 8 - start % 8;
  state.next_in = stream + start / 8 + 1;
  state.avail_in = size - start / 8 - 1;
  state.next_out = plain->bytes + plain->size;
  state.avail_out = plain->room - plain->size;
  if (isal_inflate(&state) != ISAL_DECOMP_OK || state.block_state != ISAL_BLOCK_FINISH) return 0;
  plain->size = plain->room - state.avail_out;
  return (state.next_in - stream) * 8 - state.read_in_length;
}

/* libdeflate always ends the stream. This clears the last block's "final" bit, and adds an empty
 * stored block, which ends on a whole byte. Only an inflater can find both places. */
static size_t leave_open(uint8_t *stream, size_t size, Plain *plain) {
  size_t start, end = 0, blocks = 0;
  do {
    if ((start = end) >= size * 8 || ++blocks > MOST_BLOCKS) return 0;
    if ((end = inflate_block(stream, size, start, plain)) <= start) return 0;
  } while (!(stream[start / 8] >> start % 8 & 1));
  if ((end + 7) / 8 != size) return 0;
  stream[start / 8] &= ~(1 << start % 8);
  stream[end / 8] &= (1 << end % 8) - 1;
  stream[end / 8 + 1] = 0;
  size_t lengths = (end + 3 + 7) / 8;
  memcpy(stream + lengths, "\0\0\xff\xff", 4);
  return lengths + 4;
}

static void run_deflate(napi_env env, void *data) {
  static __thread struct libdeflate_compressor *compressor;
  static __thread int level;
  Job *job = data;
  if (compressor == NULL || level != job->level) {
    libdeflate_free_compressor(compressor);
    compressor = libdeflate_alloc_compressor(level = job->level);
  }
  if (compressor == NULL || job->size[OUTPUT] < ENDING_BYTES) return;
  size_t size = libdeflate_deflate_compress(compressor, job->bytes[INPUT], job->size[INPUT],
                                            job->bytes[OUTPUT], job->size[OUTPUT] - ENDING_BYTES);
  Plain discarded = {malloc(job->size[INPUT]), job->size[INPUT], 0};
  job->made = discarded.bytes == NULL ? 0 : leave_open(job->bytes[OUTPUT], size, &discarded);
  free(discarded.bytes);
  if (job->made > 0) job->outcome = FINISHED;
}

static void run_reopen(napi_env env, void *data) {
  Job *job = data;
  if (job->size[INPUT] < ENDING_BYTES) return;
  Plain plain = {job->bytes[OUTPUT], job->size[OUTPUT], 0};
  job->taken = leave_open(job->bytes[INPUT], job->size[INPUT] - ENDING_BYTES, &plain);
  job->made = plain.size;
  if (job->taken > 0) job->outcome = FINISHED;
}

static void run_gunzip(napi_env env, void *data) {
  Job *job = data;
  struct inflate_state *state = (void *)job->bytes[STATE];
  if (job->size[STATE] != sizeof *state) return;
  if (state->crc_flag != ISAL_GZIP) isal_inflate_init(state);
  state->crc_flag = ISAL_GZIP;
  state->next_in = job->bytes[INPUT];
  state->avail_in = job->size[INPUT];
  state->next_out = job->bytes[OUTPUT];
  state->avail_out = job->size[OUTPUT];
  if (isal_inflate(state) != ISAL_DECOMP_OK) return;
  job->outcome = state->block_state == ISAL_BLOCK_FINISH ? FINISHED : UNFINISHED;
  job->taken = job->size[INPUT] - state->avail_in;
  job->made = job->size[OUTPUT] - state->avail_out;
}

static void set_number(napi_env env, napi_value object, const char *name, double number) {
  napi_value value;
  napi_create_double(env, number, &value);
  napi_set_named_property(env, object, name, value);
}

static void settle(napi_env env, napi_status status, void *data) {
  Job *job = data;
  napi_value result;
  napi_create_object(env, &result);
  set_number(env, result, "outcome", job->outcome);
  set_number(env, result, "taken", job->taken);
  set_number(env, result, "made", job->made);
  napi_resolve_deferred(env, job->promise, result);
  for (int at = 0; at < BUFFERS; at++) {
    if (job->held[at]) napi_delete_reference(env, job->held[at]);
  }
  napi_delete_async_work(env, job->work);
  free(job);
}

/* The arguments are the input, the output, and perhaps a level or a state. */
static napi_value start(napi_env env, napi_callback_info call) {
  napi_value arguments[BUFFERS], promise, name;
  size_t count = BUFFERS;
  void *run;
  Job *job = calloc(1, sizeof *job);
  if (job == NULL) return napi_throw_error(env, NULL, "out of memory"), NULL;
  job->outcome = FAILED;
  napi_get_cb_info(env, call, &count, arguments, NULL, &run);
  for (size_t at = 0; at < count && at < BUFFERS; at++) {
    if (napi_get_value_int32(env, arguments[at], &job->level) == napi_ok) continue;
    napi_get_buffer_info(env, arguments[at], (void **)&job->bytes[at], &job->size[at]);
    napi_create_reference(env, arguments[at], 1, &job->held[at]);
  }
  napi_create_promise(env, &job->promise, &promise);
  napi_create_string_utf8(env, "codec", NAPI_AUTO_LENGTH, &name);
  napi_create_async_work(env, NULL, name, (napi_async_execute_callback)run, settle, job, &job->work);
  napi_queue_async_work(env, job->work);
  return promise;
}

static uint32_t crc32c(uint32_t sum, const uint8_t *bytes, uint64_t size) {
  return ~crc32_iscsi((uint8_t *)bytes, size, ~sum);
}

/* The arguments are the bytes and the sum so far. It is too quick to be worth a thread. */
static napi_value add_to_sum(napi_env env, napi_callback_info call) {
  napi_value arguments[2], result;
  size_t count = 2, size;
  uint32_t sum, (*add)(uint32_t, const uint8_t *, uint64_t);
  void *bytes;
  napi_get_cb_info(env, call, &count, arguments, NULL, (void **)&add);
  if (napi_get_buffer_info(env, arguments[0], &bytes, &size) != napi_ok || size > INT32_MAX ||
      napi_get_value_uint32(env, arguments[1], &sum) != napi_ok) {
    return napi_throw_type_error(env, NULL, "a sum needs a buffer below 2 GiB, and a number"), NULL;
  }
  napi_create_uint32(env, add(sum, bytes, size), &result);
  return result;
}

NAPI_MODULE_INIT() {
  napi_property_descriptor functions[] = {
      {.utf8name = "deflate", .method = start, .data = run_deflate},
      {.utf8name = "reopen", .method = start, .data = run_reopen},
      {.utf8name = "gunzip", .method = start, .data = run_gunzip},
      {.utf8name = "crc32", .method = add_to_sum, .data = crc32_gzip_refl},
      {.utf8name = "crc32c", .method = add_to_sum, .data = crc32c},
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  set_number(env, exports, "endingBytes", ENDING_BYTES);
  set_number(env, exports, "stateBytes", sizeof(struct inflate_state));
  return exports;
}
