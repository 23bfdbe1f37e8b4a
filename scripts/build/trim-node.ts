/** The start of ICU's data package, after the two bytes that give its header's size. */
const SIGNATURE = Buffer.from('\xda\x27\x14\0\0\0\0\0\x02\0CmnD', 'latin1');
const ENTRY_BYTES = 8;
const UNUSED = [
  // Every language but English, and Japanese, which alone abbreviates Japan's time zone.
  /\/(?!(en|ja)[._])[a-z]{2,3}(_[A-Z0-9]\w*)?\.res$/,
  // For finding the words of scripts that have no spaces.
  /\.dict$/,
  // JavaScript has no way to ask for these.
  /\/translit\/|\/unames\.icu$|\.spp$|\.cfu$/,
];
/** Larger tables are those of the East Asian character sets that came before Unicode. */
const LARGEST_CHARSET_BYTES = 16 * 1024;

/** How Node's sources hold the WebAssembly module that compiles TypeScript. */
const TYPESCRIPT_COMPILER = 'var bytes = Buffer2.from("AGFzbQ';

/**
 * Blanks what the executor never uses, in a Node program held in memory. That is over a quarter of
 * the program once compressed, and Node publishes no build without it. Nothing moves.
 */
export function trimNode(node: Buffer): void {
  blankLocales(node);
  const start = node.indexOf(TYPESCRIPT_COMPILER) + TYPESCRIPT_COMPILER.length;
  if (start < TYPESCRIPT_COMPILER.length) throw new Error('found no TypeScript compiler in Node');
  node.fill('A', start, node.indexOf('"', start));
}

/** Unicode's tables stay, as do the time zones and their names. */
function blankLocales(node: Buffer): void {
  const start = node.indexOf(SIGNATURE) - 2;
  if (start < 0) throw new Error("found no ICU data in Node's program");
  // A count, then each item's offsets of its name and its data. Both are in the order of the names.
  const table = node.subarray(start + node.readUInt16LE(start));
  const items = Array.from({ length: table.readUInt32LE(0) }, (_, index) => ({
    nameAt: table.readUInt32LE(4 + index * ENTRY_BYTES),
    dataAt: table.readUInt32LE(8 + index * ENTRY_BYTES),
  }));
  let kept = 0;
  for (const [index, { nameAt, dataAt }] of items.entries()) {
    const name = table.toString('latin1', nameAt, table.indexOf(0, nameAt));
    const data = table.subarray(dataAt, items[index + 1]?.dataAt ?? dataAt);
    const isLargeCharset = name.endsWith('.cnv') && data.length > LARGEST_CHARSET_BYTES;
    if (isLargeCharset || UNUSED.some((pattern) => pattern.test(name))) {
      data.fill(0);
      table.fill(0, nameAt, nameAt + name.length);
    } else {
      table.writeUInt32LE(nameAt, 4 + kept * ENTRY_BYTES);
      table.writeUInt32LE(dataAt, 8 + kept++ * ENTRY_BYTES);
    }
  }
  table.writeUInt32LE(kept, 0);
  table.fill(0, 4 + kept * ENTRY_BYTES, 4 + items.length * ENTRY_BYTES);
}
