import { defineConfig } from 'vitest/config';

function suite(name, options) {
  return { test: { name, include: [`test/${name}/**/*.test.ts`], ...options } };
}

// Real servers, ports and a kubelet fail now and then by themselves. `npm test` names each test that
// needed its second try. The other suites get none, since there one failure is the finding.
const retry = process.env.CI ? 1 : 0;
// The limits only end a test that hangs, so they suit a machine that is very busy.
const slow = { testTimeout: 300_000, hookTimeout: 300_000 };
// These tests mostly wait, so many run at once.
const onLab = { retry, testTimeout: 420_000, hookTimeout: 600_000, maxConcurrency: 4 };
// A pod takes several times the CPU time there.
if (process.env.ARGOEXEC_LAB_VARIANT === 'gvisor') onLab.maxConcurrency = 1;

export default defineConfig({
  test: {
    maxWorkers: 4,
    coverage: {
      include: ['src/**/*.ts'],
      reporter: ['text-summary', 'html'],
      reportsDirectory: 'build/coverage',
      reportOnFailure: true,
    },
    projects: [
      suite('unit', slow),
      suite('process', { ...slow, globalSetup: 'test/support/install.ts' }),
      suite('soak', {
        ...slow,
        globalSetup: 'test/support/install.ts',
        maxConcurrency: 6,
      }),
      suite('stores', { ...slow, retry }),
      suite('cluster', onLab),
      suite('windows', { ...onLab, globalSetup: 'test/windows/support/setup.ts' }),
    ],
  },
});
