// The system calls that Node doesn't offer. addon.c and shim.c each include this file, and
// src/osspecific/windows/syscalls.ts describes each call. Every argument is a number or a Buffer,
// and every result a number: a failure is the negated error code.
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <winternl.h>

#include <stdint.h>

typedef struct {
  int64_t number;
  void *bytes;
  size_t size;
} Arg;

#define CALL(name) static int64_t name(__attribute__((unused)) const Arg *arg)
#define HANDLE_AT(index) ((HANDLE)arg[index].number)
#define FAILURE (-(int64_t)GetLastError())
#define LOOK_UP(module, name) ((void *)GetProcAddress(GetModuleHandleW(module), name))

static int64_t outcome(BOOL ok) { return ok ? 0 : FAILURE; }
static int64_t handle_of(HANDLE h) { return h && h != INVALID_HANDLE_VALUE ? (int64_t)h : FAILURE; }
static void *allocate(size_t size) { return HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, size); }
static void release(void *memory) { HeapFree(GetProcessHeap(), 0, memory); }

// ------------------------------------------------------------------ handles

CALL(closeHandle) { return outcome(CloseHandle(HANDLE_AT(0))); }
CALL(standardHandle) { return (int64_t)GetStdHandle(STD_INPUT_HANDLE - arg[0].number); }

CALL(waitForAny) {
  DWORD index = WaitForMultipleObjects(arg[0].size / sizeof(HANDLE), arg[0].bytes, FALSE, arg[1].number);
  return index == WAIT_FAILED ? FAILURE : index != WAIT_TIMEOUT;
}

CALL(watchFolder) {
  DWORD changes = FILE_NOTIFY_CHANGE_FILE_NAME | FILE_NOTIFY_CHANGE_LAST_WRITE;
  return handle_of(FindFirstChangeNotificationW(arg[0].bytes, FALSE, changes));
}

CALL(watchAgain) { return outcome(FindNextChangeNotification(HANDLE_AT(0))); }

CALL(describeError) {
  DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS;
  return 2 * FormatMessageW(flags, NULL, arg[0].number, 0, arg[1].bytes, arg[1].size / 2, NULL);
}

// ------------------------------------------------------------------ streams

typedef struct {
  HANDLE handle;
  OVERLAPPED watch, read;
} Pipe;

CALL(createPipe) {
  DWORD mode = PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
  HANDLE handle = CreateNamedPipeW(arg[0].bytes, mode, PIPE_REJECT_REMOTE_CLIENTS, 1, 0, 65536, 0, NULL);
  if (handle == INVALID_HANDLE_VALUE) return FAILURE;
  Pipe *pipe = allocate(sizeof *pipe);
  if (!pipe) return CloseHandle(handle), -ERROR_OUTOFMEMORY;
  pipe->handle = handle;
  pipe->watch.hEvent = CreateEventW(NULL, TRUE, TRUE, NULL);
  pipe->read.hEvent = CreateEventW(NULL, TRUE, TRUE, NULL);
  return (int64_t)pipe;
}

CALL(openWriteEnd) {
  DWORD access = GENERIC_WRITE | FILE_READ_ATTRIBUTES;
  return handle_of(CreateFileW(arg[0].bytes, access, 0, NULL, OPEN_EXISTING, 0, NULL));
}

CALL(readPipe) {
  Pipe *pipe = (Pipe *)arg[0].number;
  DWORD count;
  if (!PeekNamedPipe(pipe->handle, NULL, 0, NULL, &count, NULL)) return FAILURE;
  if (count == 0) return 0;
  BOOL done = ReadFile(pipe->handle, arg[1].bytes, arg[1].size, NULL, &pipe->read);
  if (!done && GetLastError() != ERROR_IO_PENDING) return FAILURE;
  return GetOverlappedResult(pipe->handle, &pipe->read, &count, TRUE) ? count : FAILURE;
}

// A read of no bytes ends when there is something to read, and takes none of it.
CALL(watchPipe) {
  static char nothing;
  Pipe *pipe = (Pipe *)arg[0].number;
  if (WaitForSingleObject(pipe->watch.hEvent, 0) == WAIT_OBJECT_0) {
    BOOL done = ReadFile(pipe->handle, &nothing, 0, NULL, &pipe->watch);
    if (done || GetLastError() != ERROR_IO_PENDING) SetEvent(pipe->watch.hEvent);
  }
  return (int64_t)pipe->watch.hEvent;
}

CALL(closePipe) {
  Pipe *pipe = (Pipe *)arg[0].number;
  CancelIoEx(pipe->handle, NULL);
  WaitForSingleObject(pipe->watch.hEvent, INFINITE);
  CloseHandle(pipe->handle);
  CloseHandle(pipe->watch.hEvent);
  CloseHandle(pipe->read.hEvent);
  release(pipe);
  return 0;
}

typedef struct {
  HANDLE handle;
  DWORD size;
  char bytes[];
} Write;

static DWORD WINAPI write_once(void *argument) {
  Write *write = argument;
  DWORD count;
  BOOL ok = WriteFile(write->handle, write->bytes, write->size, &count, NULL);
  release(write);
  return ok ? count : 0;
}

// An inherited handle can only block, so a thread does the waiting.
CALL(startWrite) {
  Write *write = allocate(sizeof *write + arg[1].size);
  if (!write) return -ERROR_OUTOFMEMORY;
  write->handle = HANDLE_AT(0);
  write->size = arg[1].size;
  __movsb((BYTE *)write->bytes, arg[1].bytes, arg[1].size);
  int64_t thread = handle_of(CreateThread(NULL, 0, write_once, write, 0, NULL));
  if (thread < 0) release(write);
  return thread;
}

CALL(threadResult) {
  DWORD code;
  return GetExitCodeThread(HANDLE_AT(0), &code) ? code : FAILURE;
}

// ---------------------------------------------------------------- processes

CALL(createProcess) {
  HANDLE self = GetCurrentProcess(), stdio[3] = {0};
  for (int fd = 0; fd < 3; fd++) {
    DuplicateHandle(self, ((HANDLE *)arg[2].bytes)[fd], self, &stdio[fd], 0, TRUE, DUPLICATE_SAME_ACCESS);
  }
  STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = stdio[0], .hStdOutput = stdio[1], .hStdError = stdio[2]};
  int64_t result = outcome(CreateProcessW(arg[0].bytes, arg[1].bytes, NULL, NULL, TRUE, arg[3].number,
                                          NULL, NULL, &startup, arg[4].bytes));
  for (int fd = 0; fd < 3; fd++) {
    if (stdio[fd]) CloseHandle(stdio[fd]);
  }
  return result;
}

CALL(resumeThread) { return outcome(ResumeThread(HANDLE_AT(0)) != (DWORD)-1); }
CALL(openProcess) { return handle_of(OpenProcess(arg[1].number, FALSE, arg[0].number)); }
CALL(terminateProcess) { return outcome(TerminateProcess(HANDLE_AT(0), arg[1].number)); }

CALL(processResult) {
  DWORD code;
  return GetExitCodeProcess(HANDLE_AT(0), &code) ? code : FAILURE;
}

CALL(processImage) {
  DWORD length = arg[1].size / 2;
  return QueryFullProcessImageNameW(HANDLE_AT(0), 0, arg[1].bytes, &length) ? 2 * length : FAILURE;
}

CALL(processBlock) {
  __typeof__(&NtQueryInformationProcess) query = LOOK_UP(L"ntdll.dll", "NtQueryInformationProcess");
  PROCESS_BASIC_INFORMATION facts;
  if (query(HANDLE_AT(0), ProcessBasicInformation, &facts, sizeof facts, NULL) < 0) return -ERROR_ACCESS_DENIED;
  return (int64_t)facts.PebBaseAddress;
}

CALL(readMemory) {
  return outcome(ReadProcessMemory(HANDLE_AT(0), (void *)arg[1].number, arg[2].bytes, arg[2].size, NULL));
}

CALL(createJob) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = arg[0].number};
  HANDLE job = CreateJobObjectW(NULL, NULL);
  BOOL ok = job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
  return ok ? (int64_t)job : FAILURE;
}

CALL(assignToJob) { return outcome(AssignProcessToJobObject(HANDLE_AT(0), HANDLE_AT(1))); }
CALL(terminateJob) { return outcome(TerminateJobObject(HANDLE_AT(0), arg[1].number)); }

CALL(queryJob) {
  return outcome(QueryInformationJobObject(HANDLE_AT(0), arg[1].number, arg[2].bytes, arg[2].size, NULL));
}

// ----------------------------------------------------------- console events

static HANDLE event_arrived;
static LONG caught_events, arrived_events;

static BOOL WINAPI on_console_event(DWORD event) {
  if (!(caught_events & 1 << event)) return FALSE;
  InterlockedOr(&arrived_events, 1 << event);
  SetEvent(event_arrived);
  // After these two, Windows ends the process as soon as the handler returns.
  if (event == CTRL_CLOSE_EVENT || event == CTRL_SHUTDOWN_EVENT) Sleep(INFINITE);
  return TRUE;
}

CALL(catchConsoleEvents) {
  caught_events = arg[0].number;
  if (event_arrived) return (int64_t)event_arrived;
  event_arrived = CreateEventW(NULL, FALSE, FALSE, NULL);
  return event_arrived && SetConsoleCtrlHandler(on_console_event, TRUE) ? (int64_t)event_arrived : FAILURE;
}

CALL(takeConsoleEvents) { return InterlockedExchange(&arrived_events, 0); }
CALL(hasConsole) { return GetConsoleCP() != 0; }
CALL(breakGroup) { return outcome(GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, arg[0].number)); }

// The console delivers an event as a new thread in this routine, whose address is the same in all
// 64-bit processes. No other call can raise CTRL_SHUTDOWN_EVENT.
CALL(raiseConsoleEvent) {
  LPTHREAD_START_ROUTINE routine = LOOK_UP(L"kernelbase.dll", "CtrlRoutine");
  BOOL is_32_bit;
  if (!IsWow64Process(HANDLE_AT(0), &is_32_bit)) return FAILURE;
  if (!routine || is_32_bit) return -ERROR_NOT_SUPPORTED;
  HANDLE thread = CreateRemoteThread(HANDLE_AT(0), NULL, 0, routine, (void *)arg[1].number, 0, NULL);
  return outcome(thread && CloseHandle(thread));
}

// ----------------------------------------------------------------- by name

#define ENTRY(name) {#name, name}
#define MOST_ARGS 6

typedef struct {
  const char *name;
  int64_t (*call)(const Arg *);
} Entry;

static const Entry CALLS[] = {
    ENTRY(closeHandle),   ENTRY(standardHandle), ENTRY(waitForAny),         ENTRY(watchFolder),
    ENTRY(watchAgain),    ENTRY(describeError),  ENTRY(createPipe),         ENTRY(openWriteEnd),
    ENTRY(readPipe),      ENTRY(watchPipe),      ENTRY(closePipe),          ENTRY(startWrite),
    ENTRY(threadResult),  ENTRY(createProcess),  ENTRY(resumeThread),       ENTRY(openProcess),
    ENTRY(processResult), ENTRY(processImage),   ENTRY(terminateProcess),   ENTRY(processBlock),
    ENTRY(readMemory),    ENTRY(createJob),      ENTRY(assignToJob),        ENTRY(terminateJob),
    ENTRY(queryJob),      ENTRY(hasConsole),     ENTRY(catchConsoleEvents), ENTRY(takeConsoleEvents),
    ENTRY(breakGroup),    ENTRY(raiseConsoleEvent),
};
