import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { listen } from '../../support/listen.ts';
import { scratchFolder, start } from '../../support/process.ts';

describe.for([
  ['SIGTERM', 143],
  ['SIGINT', 130],
])('%s to the shim', ([signal, code]) => {
  test.for(['control sweep', 'control stop flow'])(
    'ends %s while it waits for the API server',
    async (words, t) => {
      const server = createServer();
      const flags = ['--server', `http://127.0.0.1:${await listen(t, server)}`];
      const running = start(t, [inject('install').installed, ...words.split(' '), ...flags]);
      await once(server, 'request');
      running.kill(signal);
      expect(await running.exited).toBe(code);
    },
  );

  test('ends run while it waits for its file', async (t) => {
    const path = join(scratchFolder(t), 'pipe');
    execFileSync('mkfifo', [path]);
    const running = start(t, [inject('install').installed, 'run', path]);
    await using _writer = await open(path, 'w');
    running.kill(signal);
    expect(await running.exited).toBe(code);
  });
});
