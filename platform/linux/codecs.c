/* libdeflate, ISA-L and md5.c as an addon of Node. src/base/codecs.ts describes each function.
 * Packing, unpacking and MD5 are done on Node's threads. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <node_api.h>
#include <stdlib.h>
#include <string.h>

#include "md5.h"

enum { INPUT, OUTPUT, BUFFERS };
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
  int32_t level, fd, outcome;
  uint32_t taken, made;
  napi_deferred promise;
  napi_async_work work;
  /* For a job that takes lists of buffers. A span with no bytes ends each list, and another ends all. */
  Span spans[];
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

static Span *list_after(Span *span) {
  while (span->bytes != NULL) span++;
  return span + 1;
}

static void run_gunzip(napi_env env, void *data) {
  Job *job = data;
  struct inflate_state *state = (void *)job->spans->bytes;
  Span *input = list_after(job->spans), *output = list_after(input);
  if (state->crc_flag != ISAL_GZIP) isal_inflate_init(state);
  state->crc_flag = ISAL_GZIP;
  for (size_t taken = 1, made = 1; taken + made > 0 && output->bytes != NULL;) {
    state->next_in = input->bytes;
    state->avail_in = input->size;
    state->next_out = output->bytes;
    state->avail_out = output->size;
    if (isal_inflate(state) != ISAL_DECOMP_OK) return;
    job->taken += taken = input->size - state->avail_in;
    job->made += made = output->size - state->avail_out;
    if (state->block_state == ISAL_BLOCK_FINISH) break;
    if (taken > 0) input = use_up(input, taken);
    output = use_up(output, made);
  }
  job->outcome = state->block_state == ISAL_BLOCK_FINISH ? FINISHED : UNFINISHED;
}

/* Each list is a state, and then what to add to it. Gives how many there are. */
static int split_lanes(Job *job, Md5 **sums, Span **rests) {
  int count = 0;
  for (Span *list = job->spans; list->bytes != NULL; list = list_after(list), count++) {
    sums[count] = (Md5 *)list->bytes;
    rests[count] = list + 1;
  }
  return count;
}

static void run_md5(napi_env env, void *data) {
  Job *job = data;
  Md5 *sums[MD5_LANES];
  Span *pieces[MD5_LANES];
  md5_add_pieces(split_lanes(job, sums, pieces), sums, pieces);
  job->outcome = FINISHED;
}

static void run_md5_of_file(napi_env env, void *data) {
  Job *job = data;
  Md5 *sums[MD5_LANES];
  Span *rests[MD5_LANES];
  Range ranges[MD5_LANES];
  int count = split_lanes(job, sums, rests);
  for (int lane = 0; lane < count; lane++) {
    if (rests[lane]->size != sizeof(Range)) return;
    ranges[lane] = *(Range *)rests[lane]->bytes;
  }
  if (md5_add_ranges(count, sums, job->fd, ranges)) job->outcome = FINISHED;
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

static napi_value queue(napi_env env, Job *job, napi_async_execute_callback run) {
  napi_value promise, name;
  napi_create_promise(env, &job->promise, &promise);
  napi_create_string_utf8(env, "codec", NAPI_AUTO_LENGTH, &name);
  napi_create_async_work(env, NULL, name, run, settle, job, &job->work);
  napi_queue_async_work(env, job->work);
  return promise;
}

/* The arguments are the input, the output, and perhaps a level. */
static napi_value start(napi_env env, napi_callback_info call) {
  napi_value arguments[BUFFERS + 1];
  size_t count = BUFFERS + 1;
  void *run;
  Job *job = calloc(1, sizeof *job);
  if (job == NULL) return napi_throw_error(env, NULL, "out of memory"), NULL;
  job->outcome = FAILED;
  napi_get_cb_info(env, call, &count, arguments, NULL, &run);
  napi_get_value_int32(env, arguments[BUFFERS], &job->level);
  for (size_t at = 0; at < count && at < BUFFERS; at++) {
    napi_get_buffer_info(env, arguments[at], (void **)&job->bytes[at], &job->size[at]);
    napi_create_reference(env, arguments[at], 1, &job->held[at]);
  }
  return queue(env, job, (napi_async_execute_callback)run);
}

/* Gives how many spans lists of buffers need, or 0 if they are something else. Fills `spans` if given. */
static size_t read_lists(napi_env env, napi_value lists, Span *spans) {
  uint32_t count, length;
  size_t used = 0;
  napi_value list, buffer;
  if (napi_get_array_length(env, lists, &count) != napi_ok) return 0;
  for (uint32_t index = 0; index < count; index++) {
    napi_get_element(env, lists, index, &list);
    if (napi_get_array_length(env, list, &length) != napi_ok) return 0;
    for (uint32_t at = 0; at < length; at++) {
      Span span;
      napi_get_element(env, list, at, &buffer);
      if (napi_get_buffer_info(env, buffer, (void **)&span.bytes, &span.size) != napi_ok) return 0;
      if (span.size > 0 && spans != NULL) spans[used] = span;
      used += span.size > 0;
    }
    used++;
  }
  return used + 1;
}

/* `end` is the span after the last list. */
static int fits_md5(Span *list, Span *end) {
  for (int count = 0; list != end; list = list_after(list)) {
    if (++count > MD5_LANES || list->size != sizeof(Md5)) return 0;
  }
  return 1;
}

static int fits_gunzip(Span *list, Span *end) {
  if (list->size != sizeof(struct inflate_state)) return 0;
  for (int count = 0; count < 3; count++, list = list_after(list)) {
    if (list == end) return 0;
  }
  return list == end;
}

/* The arguments are a list of lists of buffers, and perhaps an open file. */
static napi_value start_with_lists(napi_env env, napi_callback_info call) {
  napi_value arguments[2];
  size_t count = 2;
  void *run;
  napi_get_cb_info(env, call, &count, arguments, NULL, &run);
  napi_value lists = arguments[0];
  size_t spans = read_lists(env, lists, NULL);
  Job *job = calloc(1, sizeof *job + spans * sizeof(Span));
  if (job == NULL) return napi_throw_error(env, NULL, "out of memory"), NULL;
  if (spans > 0) read_lists(env, lists, job->spans);
  if (spans == 0 || !(run == run_gunzip ? fits_gunzip : fits_md5)(job->spans, job->spans + spans - 1)) {
    free(job);
    return napi_throw_type_error(env, NULL, "the lists of buffers are not as the codec needs them"), NULL;
  }
  job->outcome = FAILED;
  if (napi_get_value_int32(env, arguments[1], &job->fd) != napi_ok) job->fd = -1;
  napi_create_reference(env, lists, 1, &job->held[INPUT]);
  return queue(env, job, (napi_async_execute_callback)run);
}

static napi_value reserve(napi_env env, napi_callback_info call) {
  napi_value arguments[2];
  size_t count = 2;
  int32_t fd = -1;
  int64_t size = 0;
  napi_get_cb_info(env, call, &count, arguments, NULL, NULL);
  napi_get_value_int32(env, arguments[0], &fd);
  napi_get_value_int64(env, arguments[1], &size);
  fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size);
  return NULL;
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
      {.utf8name = "gunzip", .method = start_with_lists, .data = run_gunzip},
      {.utf8name = "md5", .method = start_with_lists, .data = run_md5},
      {.utf8name = "md5OfFile", .method = start_with_lists, .data = run_md5_of_file},
      {.utf8name = "reserve", .method = reserve},
      {.utf8name = "crc32", .method = add_to_sum, .data = crc32_gzip_refl},
      {.utf8name = "crc32c", .method = add_to_sum, .data = crc32c},
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  set_number(env, exports, "endingBytes", ENDING_BYTES);
  set_number(env, exports, "md5Lanes", MD5_LANES);
  set_number(env, exports, "md5StateBytes", sizeof(Md5));
  set_number(env, exports, "stateBytes", sizeof(struct inflate_state));
  return exports;
}
