// Signatures and numbers of PKWARE's zip format.
export const LOCAL_HEADER = 0x04034b50;
export const DESCRIPTOR = 0x08074b50;
export const CENTRAL_HEADER = 0x02014b50;
export const END = 0x06054b50;
export const END_64 = 0x06064b50;
export const END_64_LOCATOR = 0x07064b50;

export const STORED = 0;
export const DEFLATED = 8;

export const IS_ENCRYPTED = 0x1;
export const HAS_DESCRIPTOR = 0x8;
export const IS_UTF8 = 0x800;

export const EXTRA_ZIP64 = 0x0001;
export const EXTRA_TIME = 0x5455;
export const EXTRA_UNICODE_NAME = 0x7075;

export const MADE_ON_UNIX = 3;
export const VERSION_64 = 45;
/** In a 32-bit field: the value is in the zip64 extra field. */
export const OVERFLOW = 0xffffffff;

export const FILE_TYPES = { file: 0o100000, folder: 0o040000, symlink: 0o120000, other: 0o010000 };

/** Up to this size an entry is deflated or inflated in one call. */
export const SMALL_ENTRY_BYTES = 128 * 1024;
