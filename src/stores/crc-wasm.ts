// Lets the bundler leave out the package's other hashes.
export { createCRC32, createCRC64 } from 'hash-wasm';
