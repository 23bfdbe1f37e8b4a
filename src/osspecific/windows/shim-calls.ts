// The functions of platform/windows/shim.c. They exist only in the shim, and the build reads these
// declarations to bind them: a number is a double, a Uint8Array a pointer and a size. A path is
// UTF-8 with a NUL at its end. A negative result is a negated Windows error code.

/** Gives the size of the program's arguments, each with a NUL after it. */
export declare function sys_arguments(into: Uint8Array): number;
/** The bytes must live until `sys_call`. */
export declare function sys_set_argument(index: number, value: number, bytes: Uint8Array): number;
/** One of `Syscalls`. */
export declare function sys_call(name: Uint8Array): number;
/** Fills `into` with pairs of a PID and its parent's, and gives their count. */
export declare function sys_list_processes(into: Uint8Array): number;

export declare function sys_open_alone(path: Uint8Array): number;
export declare function sys_path_status(
  path: Uint8Array,
  follows: number,
  into: Uint8Array,
): number;
export declare function sys_descriptor_status(fd: number, into: Uint8Array): number;
/** Gives the size of the link's target, in UTF-16. */
export declare function sys_read_link(path: Uint8Array, into: Uint8Array): number;
export declare function sys_link(target: Uint8Array, path: Uint8Array): number;
export declare function sys_set_time(path: Uint8Array, seconds: number): number;
