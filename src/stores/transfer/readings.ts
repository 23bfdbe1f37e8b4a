import type { Connection } from '../../net/message.ts';
import type { Checksum } from '../checksum.ts';

/**
 * Decides, over all readings of one object, whether their bytes are the store's. They are if they
 * match any checksum on record. Where every checksum is a hint, they also are if two readings in a
 * row agree, the second on new connections.
 */
export class Readings {
  private readonly connections = new Set<Connection>();
  /** What the last reading came to, if that was not what is on record. */
  private lastMiss = '';
  private misses = 0;
  private hasBinding = false;

  /** The checksum for the next reading. A hint that has missed takes turns with a binding one. */
  choose(checksums: Checksum[] = []): Checksum | undefined {
    const binding = checksums.find(({ isHint }) => !isHint);
    this.hasBinding = binding !== undefined;
    return (this.misses % 2 === 1 && binding) || checksums[0];
  }

  noteConnection(connection: Connection | undefined): void {
    if (connection) this.connections.add(connection);
  }

  /** Judges a whole reading by its digest. */
  accepts({ value }: Checksum, digest: Buffer): boolean {
    if (digest.equals(value)) return true;
    const miss = Buffer.concat([value, digest]).toString('hex');
    if (miss === this.lastMiss && !this.hasBinding) return true;
    this.lastMiss = miss;
    this.misses++;
    for (const connection of this.connections) connection.retire();
    this.connections.clear();
    return false;
  }
}
