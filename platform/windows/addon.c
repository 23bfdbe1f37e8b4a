// Offers the calls of syscalls.c to Node. There is no C runtime, so it imports kernel32.dll alone.
#include "syscalls.c"

#include <node_api.h>

// From the running program, whatever its name: an import table would have to name node.exe.
#define NAPI(name) ({ static void *found; (__typeof__(&name))(found ? found : (found = LOOK_UP(NULL, #name))); })

static napi_value dispatch(napi_env env, napi_callback_info info) {
  napi_value values[MOST_ARGS], result = NULL;
  Arg args[MOST_ARGS] = {0};
  size_t count = MOST_ARGS;
  int64_t (*call)(const Arg *);
  NAPI(napi_get_cb_info)(env, info, &count, values, NULL, (void **)&call);
  for (size_t at = 0; at < count && at < MOST_ARGS; at++) {
    if (NAPI(napi_get_value_int64)(env, values[at], &args[at].number) == napi_ok) continue;
    NAPI(napi_get_buffer_info)(env, values[at], &args[at].bytes, &args[at].size);
  }
  NAPI(napi_create_int64)(env, call(args), &result);
  return result;
}

__declspec(dllexport) napi_value napi_register_module_v1(napi_env env, napi_value exports) {
  for (size_t at = 0; at < ARRAYSIZE(CALLS); at++) {
    napi_value function;
    NAPI(napi_create_function)(env, CALLS[at].name, NAPI_AUTO_LENGTH, dispatch, CALLS[at].call, &function);
    NAPI(napi_set_named_property)(env, exports, CALLS[at].name, function);
  }
  return exports;
}
