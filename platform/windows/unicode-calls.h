// scriptc's runtime gives UTF-8 to calls that take the system's code page, and no more than 260
// characters. It is compiled with this header, which turns those calls to ours in shim.c.
#define WIN32_LEAN_AND_MEAN
#include <direct.h>
#include <dirent.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <windows.h>

struct unicode_entry {
  char d_name[3 * MAX_PATH];
};
typedef struct Listing Listing;

wchar_t *unlimited_path(wchar_t *given);
int unicode_open(const char *path, int flags);
FILE *unicode_fopen(const char *path, const char *mode);
int unicode_stat(const char *path, struct _stat64 *into);
int unicode_access(const char *path);
int unicode_mkdir(const char *path);
int unicode_rmdir(const char *path);
int unicode_unlink(const char *path);
Listing *unicode_opendir(const char *path);
struct unicode_entry *unicode_readdir(Listing *listing);
int unicode_closedir(Listing *listing);
char *unicode_getcwd(char *into, int size);
char *unicode_get_variables(void);
DWORD unicode_get_variable(const char *name, char *into, DWORD size);
BOOL unicode_set_variable(const char *name, const char *value);

#ifndef OWN_CALLS
#define CreateFileW(path, ...) CreateFileW(unlimited_path(path), __VA_ARGS__)
#define CreateHardLinkW(to, from, rights) CreateHardLinkW(unlimited_path(to), unlimited_path(from), rights)
#define MoveFileExW(from, to, flags) MoveFileExW(unlimited_path(from), unlimited_path(to), flags)
#define open(path, flags, ...) unicode_open(path, flags)
#define fopen unicode_fopen
// With 64-bit offsets, `stat` is a macro for this.
#define _stat64(path, into) unicode_stat(path, into)
#define access(path, mode) unicode_access(path)
#define mkdir unicode_mkdir
#define rmdir unicode_rmdir
#define unlink unicode_unlink
// A mode could only make a file read-only, and so impossible to replace.
#define chmod(path, mode) 0
#define DIR Listing
#define dirent unicode_entry
#define opendir unicode_opendir
#define readdir unicode_readdir
#define closedir unicode_closedir
#define getcwd unicode_getcwd
#undef GetEnvironmentStringsA
#define GetEnvironmentStringsA unicode_get_variables
#define FreeEnvironmentStringsA free
#define GetEnvironmentVariableA unicode_get_variable
#define SetEnvironmentVariableA unicode_set_variable
#endif
