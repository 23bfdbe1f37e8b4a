// Usage: node bare-download.js URL SIZE CA_FILE FILE. The least that Node must do to load an object
// over TLS: it has no HTTP parser, checksum, retry or time limit, and makes no copy of its own.
// It is JavaScript because stripping types would add to its start.
import { openSync, readFileSync, writeSync } from 'node:fs';
import { connect } from 'node:tls';

const CONNECTIONS = 4;
const WRITE_BYTES = 2 ** 20;
const RECORD_BYTES = 16 * 1024;

const [address, size, caFile, file] = process.argv.slice(2);
const { hostname, port, host, pathname, search } = new URL(address);
const fd = openSync(file, 'w');

function download(start, end) {
  const buffer = Buffer.allocUnsafeSlow(WRITE_BYTES + RECORD_BYTES);
  let [position, held, hasHead] = [start, 0, false];
  const callback = (count) => {
    held += count;
    if (!hasHead) {
      if (!buffer.toString('latin1', 0, 12).endsWith(' 206')) throw new Error('got no range');
      held = buffer.copy(buffer, 0, buffer.indexOf('\r\n\r\n') + 4, held);
      hasHead = true;
    }
    if (held < WRITE_BYTES && position + held < end) return;
    position += writeSync(fd, buffer, 0, held, position);
    held = 0;
    if (position === end) socket.destroy();
  };
  const onread = { buffer: () => buffer.subarray(held, held + RECORD_BYTES), callback };
  const socket = connect({ host: hostname, port: Number(port), ca: readFileSync(caFile), onread });
  socket.write(
    `GET ${pathname}${search} HTTP/1.1\r\nHost: ${host}\r\nRange: bytes=${start}-${end - 1}\r\n\r\n`,
  );
}

const step = Math.ceil(size / CONNECTIONS);
for (let start = 0; start < size; start += step) download(start, Math.min(start + step, size));
