// Offers the calls of syscalls.c to Node, and those that src/osspecific/windows/held-folders.ts describes.
// There is no C runtime, so it imports kernel32.dll alone.
#include "syscalls.c"

#include <node_api.h>

// ------------------------------------------------------------- held folders

#define DONT_REPARSE 0x1000

// Node's descriptors are those of its own C runtime, which only its libuv can make.
static HANDLE handle_behind(int fd) { return ((HANDLE (*)(int))LOOK_UP(NULL, "uv_get_osfhandle"))(fd); }
static int descriptor_for(HANDLE handle) { return ((int (*)(HANDLE))LOOK_UP(NULL, "uv_open_osfhandle"))(handle); }
CALL(libuvError) { return ((int (*)(int))LOOK_UP(NULL, "uv_translate_sys_error"))(arg[0].number); }

CALL(openInFolder) {
  __typeof__(&NtCreateFile) create = LOOK_UP(L"ntdll.dll", "NtCreateFile");
  __typeof__(&RtlNtStatusToDosError) error_of = LOOK_UP(L"ntdll.dll", "RtlNtStatusToDosError");
  if (arg[1].size > 0xfffe) return -ERROR_FILENAME_EXCED_RANGE;
  UNICODE_STRING name = {arg[1].size, arg[1].size, arg[1].bytes};
  OBJECT_ATTRIBUTES where = {.Length = sizeof where, .RootDirectory = handle_behind(arg[0].number),
                             .ObjectName = &name, .Attributes = OBJ_CASE_INSENSITIVE | DONT_REPARSE};
  IO_STATUS_BLOCK block;
  HANDLE file;
  NTSTATUS status = create(&file, arg[2].number, &where, &block, NULL, FILE_ATTRIBUTE_NORMAL, arg[3].number,
                           arg[4].number, arg[5].number, NULL, 0);
  if (status < 0) return -(int64_t)error_of(status);
  int fd = descriptor_for(file);
  return fd >= 0 ? fd : (CloseHandle(file), -ERROR_TOO_MANY_OPEN_FILES);
}

CALL(readFolder) {
  FILE_INFO_BY_HANDLE_CLASS kind = arg[2].number ? FileFullDirectoryRestartInfo : FileFullDirectoryInfo;
  return outcome(GetFileInformationByHandleEx(handle_behind(arg[0].number), kind, arg[1].bytes, arg[1].size));
}

static const Entry NODE_CALLS[] = {ENTRY(libuvError), ENTRY(openInFolder), ENTRY(readFolder)};

// ------------------------------------------------------------------ Node-API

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

static void offer(napi_env env, napi_value exports, const Entry *calls, size_t count) {
  for (size_t at = 0; at < count; at++) {
    napi_value function;
    NAPI(napi_create_function)(env, calls[at].name, NAPI_AUTO_LENGTH, dispatch, calls[at].call, &function);
    NAPI(napi_set_named_property)(env, exports, calls[at].name, function);
  }
}

__declspec(dllexport) napi_value napi_register_module_v1(napi_env env, napi_value exports) {
  offer(env, exports, CALLS, ARRAYSIZE(CALLS));
  offer(env, exports, NODE_CALLS, ARRAYSIZE(NODE_CALLS));
  return exports;
}
