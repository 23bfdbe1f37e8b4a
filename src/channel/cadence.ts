/** Files are the truth, and are looked at this often. A watch only makes that sooner. */
export const LOOK_EVERY_MS = 500;
