// What the shim needs beside syscalls.c: the calls of unicode-calls.h for scriptc's runtime, and
// those that src/osspecific/windows/shim-calls.ts describes.
#define OWN_CALLS
#include "unicode-calls.h"

#include "syscalls.c"

#include <errno.h>
#include <string.h>
#include <tlhelp32.h>
#include <winioctl.h>

#define LONGEST 32768
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
#define UNUSED __attribute__((unused))

// --------------------------------------------------------------------- text

static wchar_t *widen(const char *text, wchar_t into[LONGEST]) {
  if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, into, LONGEST)) into[0] = 0;
  return into;
}

// Gives the size with the NUL. With no room it only measures.
static int narrow(const wchar_t *text, char *into, int size) {
  return WideCharToMultiByte(CP_UTF8, 0, text, -1, into, size, NULL, NULL);
}

// In the form that has no limit on its length. It is valid until the second call from now.
wchar_t *unlimited_path(wchar_t *given) {
  static wchar_t buffers[2][LONGEST + 8];
  static int turn;
  wchar_t *full = wcscpy(buffers[turn ^= 1], L"\\\\?\\");
  // Wine would take a path that starts with a slash for one of its host's.
  if (given[0] == '/') given[0] = '\\';
  DWORD length = GetFullPathNameW(given, LONGEST, full + 4, NULL);
  if (length == 0 || length >= LONGEST) full[4] = full[5] = 0;
  return full[5] == ':' ? full : full + 4;
}

static wchar_t *long_path(const char *path) {
  static wchar_t given[LONGEST];
  return unlimited_path(widen(path, given));
}

// Sets errno as Node would.
static int failed(void) {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND: case ERROR_PATH_NOT_FOUND: case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME: errno = ENOENT; break;
    case ERROR_FILE_EXISTS: case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_SHARING_VIOLATION: errno = EBUSY; break;
    case ERROR_ACCESS_DENIED: errno = EPERM; break;
    case ERROR_DIRECTORY: errno = ENOTDIR; break;
    case ERROR_DISK_FULL: errno = ENOSPC; break;
    default: errno = EIO;
  }
  return -1;
}

// ----------------------------------------------------- for scriptc's runtime

// No command inherits the handle, and it may be a folder's.
static HANDLE open_handle(const char *path, DWORD access, DWORD share, DWORD disposition, DWORD flags) {
  return CreateFileW(long_path(path), access, share, NULL, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

int unicode_open(const char *path, int flags) {
  DWORD access = flags & O_RDWR ? GENERIC_READ | GENERIC_WRITE : flags & O_WRONLY ? GENERIC_WRITE : GENERIC_READ;
  DWORD making = flags & O_EXCL ? CREATE_NEW : flags & O_TRUNC ? CREATE_ALWAYS : OPEN_ALWAYS;
  DWORD disposition = flags & O_CREAT ? making : flags & O_TRUNC ? TRUNCATE_EXISTING : OPEN_EXISTING;
  HANDLE file = open_handle(path, access | FILE_READ_ATTRIBUTES, SHARE_ALL, disposition, 0);
  return file == INVALID_HANDLE_VALUE ? failed() : _open_osfhandle((intptr_t)file, flags & O_APPEND);
}

FILE *unicode_fopen(const char *path, const char *mode) {
  int writing = O_WRONLY | O_CREAT | (mode[0] == 'a' ? O_APPEND : O_TRUNC);
  int fd = unicode_open(path, mode[0] == 'r' ? O_RDONLY : writing);
  return fd < 0 ? NULL : _fdopen(fd, mode);
}

double sys_read_link(const char *path, size_t path_size, void *into, size_t size);

static BOOL has_attribute(const char *path, DWORD attribute) {
  DWORD all = GetFileAttributesW(long_path(path));
  return all != INVALID_FILE_ATTRIBUTES && all & attribute;
}

static BOOL is_link(const char *path) {
  return has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT) && sys_read_link(path, 0, NULL, 0) >= 0;
}

// The runtime has no lstat here. So a link counts as a file, and removing a tree doesn't follow it.
int unicode_stat(const char *path, struct _stat64 *into) {
  WIN32_FILE_ATTRIBUTE_DATA facts;
  if (!GetFileAttributesExW(long_path(path), GetFileExInfoStandard, &facts)) return failed();
  memset(into, 0, sizeof *into);
  into->st_mode = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY && !is_link(path) ? S_IFDIR | 0777 : S_IFREG | 0666;
  into->st_size = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
  return 0;
}

int unicode_access(const char *path) {
  return GetFileAttributesW(long_path(path)) == INVALID_FILE_ATTRIBUTES ? failed() : 0;
}

static BOOL is_folder_link(const char *path) { return is_link(path) && has_attribute(path, FILE_ATTRIBUTE_DIRECTORY); }

// A volume's mount point may be a link.
int unicode_mkdir(const char *path) { return is_folder_link(path) || CreateDirectoryW(long_path(path), NULL) ? 0 : failed(); }
int unicode_rmdir(const char *path) { return RemoveDirectoryW(long_path(path)) ? 0 : failed(); }

int unicode_unlink(const char *path) {
  return is_folder_link(path) ? unicode_rmdir(path) : DeleteFileW(long_path(path)) ? 0 : failed();
}

struct Listing {
  HANDLE search;
  BOOL has_next;
  WIN32_FIND_DATAW next;
  struct unicode_entry entry;
};

Listing *unicode_opendir(const char *path) {
  wchar_t *pattern = long_path(path);
  size_t length = wcslen(pattern);
  wcscat(pattern, length > 0 && pattern[length - 1] == '\\' ? L"*" : L"\\*");
  Listing *listing = allocate(sizeof *listing);
  if (!listing) return errno = ENOMEM, NULL;
  listing->search = FindFirstFileW(pattern, &listing->next);
  listing->has_next = listing->search != INVALID_HANDLE_VALUE;
  // An empty drive hasn't even a ".".
  if (listing->has_next || GetLastError() == ERROR_FILE_NOT_FOUND) return listing;
  failed();
  release(listing);
  return NULL;
}

struct unicode_entry *unicode_readdir(Listing *listing) {
  if (!listing->has_next) return NULL;
  narrow(listing->next.cFileName, listing->entry.d_name, sizeof listing->entry.d_name);
  listing->has_next = FindNextFileW(listing->search, &listing->next);
  return &listing->entry;
}

int unicode_closedir(Listing *listing) {
  FindClose(listing->search);
  release(listing);
  return 0;
}

char *unicode_getcwd(char *into, int size) {
  static wchar_t folder[LONGEST];
  return GetCurrentDirectoryW(LONGEST, folder) && narrow(folder, into, size) ? into : NULL;
}

// Each `NAME=VALUE` ends with a NUL, and the list with another.
char *unicode_get_variables(void) {
  wchar_t *all = GetEnvironmentStringsW(), *end = all;
  if (!all) return NULL;
  while (*end) end += wcslen(end) + 1;
  int length = end - all + 1;
  char *text = malloc(3 * length);
  if (text) WideCharToMultiByte(CP_UTF8, 0, all, length, text, 3 * length, NULL, NULL);
  FreeEnvironmentStringsW(all);
  return text;
}

// Gives the length that it wrote, or with too little room the size that it needs, or 0 if unset.
DWORD unicode_get_variable(const char *name, char *into, DWORD size) {
  static wchar_t wide_name[LONGEST];
  DWORD room = GetEnvironmentVariableW(widen(name, wide_name), NULL, 0);
  wchar_t *value = room ? calloc(room, sizeof *value) : NULL;
  if (!value) return 0;
  GetEnvironmentVariableW(wide_name, value, room);
  DWORD needed = narrow(value, NULL, 0);
  DWORD answer = needed > size ? needed : (DWORD)narrow(value, into, size) - 1;
  free(value);
  return answer;
}

BOOL unicode_set_variable(const char *name, const char *value) {
  static wchar_t wide_name[LONGEST], wide_value[LONGEST];
  return SetEnvironmentVariableW(widen(name, wide_name), value ? widen(value, wide_value) : NULL);
}

// The runtime refuses O_NOFOLLOW and fchmod on Windows. Node does without the first, as we do.
#define RUNTIME_O_NOFOLLOW 16
double __real_scr_fs_open_numeric(void *path, double flags, double mode);
double __wrap_scr_fs_open_numeric(void *path, double flags, double mode) {
  return __real_scr_fs_open_numeric(path, (int)flags & ~RUNTIME_O_NOFOLLOW, mode);
}
void __wrap_scr_fs_fchmod(UNUSED double fd, UNUSED double mode) {}

// ----------------------------------------------------------- for TypeScript

int __wgetmainargs(int *count, wchar_t ***words, wchar_t ***variables, int globs, int *startup);

double sys_arguments(char *into, size_t size) {
  wchar_t **words, **variables;
  int count, startup = 0, used = 0;
  __wgetmainargs(&count, &words, &variables, 0, &startup);
  for (int at = 0; at < count; at++) used += narrow(words[at], into + used, size ? size - used : 0);
  return used;
}

static Arg arguments[MOST_ARGS];

double sys_set_argument(double index, double value, void *bytes, size_t size) {
  arguments[(int)index] = (Arg){value, bytes, size};
  return 0;
}

double sys_call(const char *name, UNUSED size_t size) {
  for (size_t at = 0; at < ARRAYSIZE(CALLS); at++) {
    if (!strcmp(CALLS[at].name, name)) return CALLS[at].call(arguments);
  }
  return -ERROR_CALL_NOT_IMPLEMENTED;
}

double sys_list_processes(DWORD (*pairs)[2], size_t size) {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
  if (snapshot == INVALID_HANDLE_VALUE) return FAILURE;
  PROCESSENTRY32W entry = {.dwSize = sizeof entry};
  size_t count = 0;
  for (BOOL more = Process32FirstW(snapshot, &entry); more && count < size / sizeof *pairs; count++) {
    pairs[count][0] = entry.th32ProcessID;
    pairs[count][1] = entry.th32ParentProcessID;
    more = Process32NextW(snapshot, &entry);
  }
  CloseHandle(snapshot);
  return count;
}

double sys_open_alone(const char *path, UNUSED size_t size) {
  HANDLE file = open_handle(path, GENERIC_READ | GENERIC_WRITE, 0, OPEN_ALWAYS, 0);
  return file == INVALID_HANDLE_VALUE ? FAILURE : _open_osfhandle((intptr_t)file, 0);
}

#define TICKS_BEFORE_1970 116444736000000000
static double unix_ms(LARGE_INTEGER time) { return (time.QuadPart - TICKS_BEFORE_1970) / 1e4; }

// Modes are those that Node gives, but a folder has its `x`.
static double describe(HANDLE file, BOOL is_link, double *into) {
  BY_HANDLE_FILE_INFORMATION facts;
  FILE_BASIC_INFO times;
  if (!GetFileInformationByHandle(file, &facts)) return FAILURE;
  if (!GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)) return FAILURE;
  BOOL is_folder = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
  DWORD identity[4] = {facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow};
  int rights = facts.dwFileAttributes & FILE_ATTRIBUTE_READONLY ? 0444 : 0666;
  into[0] = rights | (is_link ? 0120000 : is_folder ? 0040111 : 0100000);
  into[1] = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
  into[2] = unix_ms(times.LastWriteTime);
  into[3] = unix_ms(times.ChangeTime);
  into[4] = !is_folder && (identity[1] || identity[2]) ? facts.nNumberOfLinks : 1;
  memcpy(into + 5, identity, sizeof identity);
  return 0;
}

double sys_read_link(const char *path, UNUSED size_t path_size, void *into, size_t size) {
  static struct {
    DWORD tag;
    WORD length, reserved, target_at, target_size, shown_at, shown_size;
    char rest[MAXIMUM_REPARSE_DATA_BUFFER_SIZE];
  } point;
  HANDLE file = open_handle(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  if (file == INVALID_HANDLE_VALUE) return FAILURE;
  DWORD count;
  int64_t result = outcome(DeviceIoControl(file, FSCTL_GET_REPARSE_POINT, NULL, 0, &point, sizeof point, &count, NULL));
  CloseHandle(file);
  if (result < 0) return result;
  // Each file of a container's image is a reparse point too, of another kind.
  BOOL is_symlink = point.tag == IO_REPARSE_TAG_SYMLINK;
  if (!is_symlink && point.tag != IO_REPARSE_TAG_MOUNT_POINT) return -ERROR_NOT_A_REPARSE_POINT;
  if (point.target_size > size) return 0;
  memcpy(into, point.rest + (is_symlink ? sizeof(DWORD) : 0) + point.target_at, point.target_size);
  return point.target_size;
}

double sys_path_status(const char *path, UNUSED size_t path_size, double follows, double *into, UNUSED size_t size) {
  BOOL stops = !follows && is_link(path);
  HANDLE file = open_handle(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, stops ? FILE_FLAG_OPEN_REPARSE_POINT : 0);
  if (file == INVALID_HANDLE_VALUE) return FAILURE;
  double result = describe(file, stops, into);
  CloseHandle(file);
  return result;
}

double sys_descriptor_status(double fd, double *into, UNUSED size_t size) {
  return describe((HANDLE)_get_osfhandle(fd), FALSE, into);
}

double sys_link(const char *target, UNUSED size_t target_size, const char *path, UNUSED size_t size) {
  static wchar_t wide_target[LONGEST];
  DWORD kind = has_attribute(target, FILE_ATTRIBUTE_DIRECTORY) ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0;
  return outcome(CreateSymbolicLinkW(long_path(path), widen(target, wide_target), kind));
}

double sys_set_time(const char *path, UNUSED size_t size, double seconds) {
  uint64_t ticks = (int64_t)(seconds * 1e7) + TICKS_BEFORE_1970;
  FILETIME time = {ticks, ticks >> 32};
  HANDLE file = open_handle(path, FILE_WRITE_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, 0);
  if (file == INVALID_HANDLE_VALUE) return FAILURE;
  int64_t result = outcome(SetFileTime(file, NULL, &time, &time));
  CloseHandle(file);
  return result;
}
