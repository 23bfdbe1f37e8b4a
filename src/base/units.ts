const MI = 1024 * 1024;
const GI = 1024 * MI;

/** As a manifest would have it: `512Mi`, `2Gi`, `1.5Gi`. */
export function formatMemory(bytes: number): string {
  if (bytes >= GI) return `${Math.round((bytes / GI) * 100) / 100}Gi`;
  return bytes >= MI ? `${Math.round(bytes / MI)}Mi` : `${Math.round(bytes / 1024)}Ki`;
}

/** In Go's syntax, to the two largest units: `0.4s`, `2m10s`, `3h`. */
export function formatElapsed(ms: number): string {
  if (ms < 10_000) return `${Math.round(ms / 100) / 10}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  return seconds < 3600 ? inTwoUnits(seconds, 'm', 's') : inTwoUnits(seconds / 60, 'h', 'm');
}

function inTwoUnits(count: number, large: string, small: string): string {
  const rest = Math.floor(count % 60);
  return `${Math.floor(count / 60)}${large}${rest > 0 ? `${rest}${small}` : ''}`;
}
