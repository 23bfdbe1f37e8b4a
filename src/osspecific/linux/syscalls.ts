// The functions of syscalls.c and shim-deflate.c in platform/linux. They exist only in the shim, and
// the build reads these declarations to bind them: a number is an int32_t, a Uint8Array a pointer and a size.

export declare function sys_argument_count(): number;
export declare function sys_argument(index: number, into: Uint8Array): number;
export declare function sys_error_text(errno: number, into: Uint8Array): number;

export declare function sys_open(path: Uint8Array, flags: number): number;
export declare function sys_close(fd: number): number;
export declare function sys_read(fd: number, into: Uint8Array): number;
export declare function sys_write(fd: number, data: Uint8Array): number;
export declare function sys_poll(fds: Uint8Array, timeoutMs: number): number;
export declare function sys_pipe(ends: Uint8Array): number;
export declare function sys_resize_pipe(fd: number, size: number): number;
export declare function sys_descriptor_mode(fd: number): number;

export declare function sys_path_mode(path: Uint8Array): number;
export declare function sys_path_status(
  path: Uint8Array,
  follows: number,
  into: Uint8Array,
): number;
export declare function sys_descriptor_status(fd: number, into: Uint8Array): number;
export declare function sys_no_follow_flag(): number;
export declare function sys_read_folder(fd: number, into: Uint8Array): number;
export declare function sys_read_link(path: Uint8Array, into: Uint8Array): number;
export declare function sys_may_execute(path: Uint8Array): number;
export declare function sys_make_fifo(path: Uint8Array): number;
export declare function sys_symlink(target: Uint8Array, path: Uint8Array): number;
export declare function sys_set_time(path: Uint8Array, seconds: number): number;
export declare function sys_set_owner(path: Uint8Array, uid: number, gid: number): number;
export declare function sys_try_read_lease(path: Uint8Array): number;
export declare function sys_watcher(): number;
export declare function sys_watch(watcher: number, path: Uint8Array): number;

export declare function sys_deflate(plain: Uint8Array, into: Uint8Array, level: number): number;

export declare function sys_is_terminal(fd: number): number;
export declare function sys_open_terminal(ends: Uint8Array): number;
export declare function sys_copy_window_size(from: number, to: number): number;
export declare function sys_enter_raw_mode(fd: number): number;
export declare function sys_leave_raw_mode(fd: number): number;

export declare function sys_signal_source(): number;
export declare function sys_kill(pid: number, signal: number): number;
export declare function sys_queue_signal(pid: number, signal: number, value: number): number;
export declare function sys_adopt_orphans(): number;
export declare function sys_reap(status: Uint8Array): number;
export declare function sys_spawn(
  path: Uint8Array,
  packedArguments: Uint8Array,
  stdio: Uint8Array,
  flags: number,
): number;
