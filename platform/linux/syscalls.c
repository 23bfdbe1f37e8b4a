/* The system calls that the shim's TypeScript can't make by itself. No policy and no parsing.
 * Each function returns a count or a descriptor, or a negated errno. Paths end with a NUL.
 * src/osspecific/linux/syscalls.ts declares them. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static int32_t checked(long result) { return result < 0 ? -errno : (int32_t)result; }

static int32_t copy_out(const char *text, uint8_t *into, size_t room) {
  size_t length = strlen(text);
  memcpy(into, text, length < room ? length : room);
  return (int32_t)length;
}

/* ------------------------------------------------------------------ start */

static int argument_count;
static char **arguments;
int __real_main(int argc, char **argv);

/* Runs before the language runtime. PID 1 drops a signal that it neither handles nor blocks. */
int __wrap_main(int argc, char **argv) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  /* An inherited SIG_IGN would make the kernel discard the exit status of children. */
  signal(SIGCHLD, SIG_DFL);
  /* A closed standard descriptor must not be taken by one of our files. */
  for (int fd = 0; fd < 3; fd++)
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  /* `kill` knows an executor by its name, which is a number if it was run by descriptor. */
  prctl(PR_SET_NAME, "argoexec");
  argument_count = argc;
  arguments = argv;
  return __real_main(argc, argv);
}

int32_t sys_argument_count(void) { return argument_count; }

int32_t sys_argument(int32_t index, uint8_t *into, size_t room) {
  return copy_out(arguments[index], into, room);
}

int32_t sys_error_text(int32_t number, uint8_t *into, size_t room) {
  return copy_out(strerror(number), into, room);
}

/* ------------------------------------------------------------ descriptors */

int32_t sys_open(const char *path, UNUSED size_t size, int32_t flags) {
  return checked(open(path, flags | O_CLOEXEC | O_NOCTTY));
}

int32_t sys_close(int32_t fd) { return checked(close(fd)); }

int32_t sys_read(int32_t fd, uint8_t *into, size_t room) { return checked(read(fd, into, room)); }

int32_t sys_write(int32_t fd, const uint8_t *data, size_t size) {
  return checked(write(fd, data, size));
}

int32_t sys_poll(struct pollfd *fds, size_t size, int32_t timeout) {
  return checked(poll(fds, size / sizeof *fds, timeout));
}

/* Only our end is non-blocking. */
int32_t sys_pipe(int *ends, UNUSED size_t size) {
  if (pipe2(ends, O_CLOEXEC) < 0) return -errno;
  return checked(fcntl(ends[0], F_SETFL, O_NONBLOCK));
}

int32_t sys_resize_pipe(int32_t fd, int32_t size) { return checked(fcntl(fd, F_SETPIPE_SZ, size)); }

int32_t sys_descriptor_mode(int32_t fd) {
  struct stat status;
  return fstat(fd, &status) < 0 ? -errno : (int32_t)status.st_mode;
}

/* ------------------------------------------------------------------ files */

int32_t sys_path_mode(const char *path, UNUSED size_t size) {
  struct stat status;
  return stat(path, &status) < 0 ? -errno : (int32_t)status.st_mode;
}

static int32_t copy_status(int result, const struct stat *status, uint8_t *into) {
  if (result < 0) return -errno;
  double fields[] = {status->st_mode, status->st_uid, status->st_gid, status->st_size,
                     status->st_mtim.tv_sec * 1e3 + status->st_mtim.tv_nsec / 1e6,
                     status->st_ctim.tv_sec * 1e3 + status->st_ctim.tv_nsec / 1e6, status->st_nlink};
  uint64_t identity[] = {status->st_dev, status->st_ino};
  memcpy(into, fields, sizeof fields);
  memcpy(into + sizeof fields, identity, sizeof identity);
  return 0;
}

int32_t sys_path_status(const char *path, UNUSED size_t a, int32_t follows, uint8_t *into,
                        UNUSED size_t b) {
  struct stat status;
  return copy_status(follows ? stat(path, &status) : lstat(path, &status), &status, into);
}

int32_t sys_descriptor_status(int32_t fd, uint8_t *into, UNUSED size_t size) {
  struct stat status;
  return copy_status(fstat(fd, &status), &status, into);
}

/* The flag's value differs between processors. */
int32_t sys_no_follow_flag(void) { return O_NOFOLLOW; }

int32_t sys_read_folder(int32_t fd, uint8_t *into, size_t room) {
  return checked(syscall(SYS_getdents64, fd, into, room));
}

int32_t sys_read_link(const char *path, UNUSED size_t size, char *into, size_t room) {
  return checked(readlink(path, into, room));
}

int32_t sys_may_execute(const char *path, UNUSED size_t size) {
  return checked(access(path, X_OK));
}

int32_t sys_make_fifo(const char *path, UNUSED size_t size) { return checked(mkfifo(path, 0666)); }

int32_t sys_symlink(const char *target, UNUSED size_t a, const char *path, UNUSED size_t b) {
  return checked(symlink(target, path));
}

int32_t sys_set_time(const char *path, UNUSED size_t a, int32_t seconds) {
  struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = (uint32_t)seconds}};
  return checked(utimensat(AT_FDCWD, path, times, 0));
}

int32_t sys_set_owner(const char *path, UNUSED size_t size, int32_t uid, int32_t gid) {
  return checked(lchown(path, (uid_t)uid, (gid_t)gid));
}

/* Only a file's owner may take a lease. A child does it, since a change of user would hide this
 * process from `kill`, and since the lease and its signal then end with the child. */
int32_t sys_try_read_lease(const char *path, UNUSED size_t size) {
  pid_t pid = fork();
  if (pid == 0) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0) _exit(errno);
    setfsuid(status.st_uid);
    _exit(fcntl(fd, F_SETLEASE, F_RDLCK) < 0 ? errno : 0);
  }
  int status;
  if (pid < 0 || waitpid(pid, &status, 0) < 0) return -ECHILD;
  return -WEXITSTATUS(status);
}

int32_t sys_watcher(void) { return checked(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)); }

int32_t sys_watch(int32_t watcher, const char *path, UNUSED size_t size) {
  return checked(inotify_add_watch(watcher, path, IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE));
}

/* -------------------------------------------------------------- terminals */

static struct termios saved_mode;

int32_t sys_is_terminal(int32_t fd) { return isatty(fd); }

int32_t sys_open_terminal(int *ends, UNUSED size_t size) {
  ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
  if (ends[0] < 0 || unlockpt(ends[0]) < 0) return -errno;
  ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
  return checked(ends[1]);
}

int32_t sys_copy_window_size(int32_t from, int32_t to) {
  struct winsize window;
  return ioctl(from, TIOCGWINSZ, &window) < 0 ? -errno : checked(ioctl(to, TIOCSWINSZ, &window));
}

int32_t sys_enter_raw_mode(int32_t fd) {
  if (tcgetattr(fd, &saved_mode) < 0) return -errno;
  struct termios raw = saved_mode;
  cfmakeraw(&raw);
  return checked(tcsetattr(fd, TCSANOW, &raw));
}

int32_t sys_leave_raw_mode(int32_t fd) { return checked(tcsetattr(fd, TCSANOW, &saved_mode)); }

/* -------------------------------------------------------------- processes */

int32_t sys_signal_source(void) {
  sigset_t all;
  sigfillset(&all);
  return checked(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
}

int32_t sys_kill(int32_t pid, int32_t number) { return checked(kill(pid, number)); }

int32_t sys_queue_signal(int32_t pid, int32_t number, int32_t value) {
  return checked(sigqueue(pid, number, (union sigval){.sival_int = value}));
}

int32_t sys_adopt_orphans(void) { return checked(prctl(PR_SET_CHILD_SUBREAPER, 1)); }

int32_t sys_reap(int *status, UNUSED size_t size) { return checked(waitpid(-1, status, WNOHANG)); }

enum { OWN_GROUP = 1, OWN_TERMINAL = 2, END_WITH_PARENT = 4 };

static int prepare_child(const int *stdio, int32_t flags) {
  if (flags & OWN_GROUP && setpgid(0, 0) < 0) return -1;
  if (flags & OWN_TERMINAL && (setsid() < 0 || ioctl(stdio[0], TIOCSCTTY, 0) < 0)) return -1;
  if (flags & END_WITH_PARENT && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0) return -1;
  for (int fd = 0; fd < 3; fd++)
    if (stdio[fd] != fd && dup2(stdio[fd], fd) < 0) return -1;
  /* The language runtime opens files without O_CLOEXEC. It holds few, so they are low. */
  for (int fd = 3; fd < 256; fd++) fcntl(fd, F_SETFD, FD_CLOEXEC);
  /* Not signal(): the C library refuses to touch the numbers that it reserves. */
  uint64_t by_default[4] = {0};
  for (int number = 1; number < _NSIG; number++)
    syscall(SYS_rt_sigaction, number, by_default, NULL, 8);
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* `packed` holds the arguments, each ended by a NUL. Returns once the program has started. */
int32_t sys_spawn(const char *path, UNUSED size_t a, char *packed, size_t size, const int *stdio,
                  UNUSED size_t b, int32_t flags) {
  size_t count = 0;
  for (size_t at = 0; at < size; at++) count += packed[at] == 0;
  char **argv = calloc(count + 1, sizeof *argv);
  if (!argv) return -ENOMEM;
  for (size_t at = 0, index = 0; at < size; at += strlen(packed + at) + 1) argv[index++] = packed + at;

  int report[2], failure = 0;
  if (pipe2(report, O_CLOEXEC) < 0) {
    free(argv);
    return -errno;
  }
  pid_t pid = fork();
  if (pid == 0) {
    if (prepare_child(stdio, flags) == 0) execv(path, argv);
    failure = errno;
    _exit(write(report[1], &failure, sizeof failure) < 0 ? 126 : 127);
  }
  if (pid < 0) failure = errno;
  close(report[1]);
  if (pid > 0 && read(report[0], &failure, sizeof failure) > 0) waitpid(pid, NULL, 0);
  close(report[0]);
  free(argv);
  return failure ? -failure : pid;
}
