// A vitest reporter, which leaves what `npm test` prints last in a file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestModule } from 'vitest/node';
import { BUILD } from './build/tools.ts';

export const REPORT_FILE = join(BUILD, 'test-report.json');

export interface Report {
  passed: number;
  failures: string[];
  secondTries: string[];
  skips: { file: string; reason: string }[];
}

export default class Reporter {
  onTestRunEnd(modules: readonly TestModule[], unhandled: readonly { message: string }[]): void {
    const report: Report = { passed: 0, failures: [], secondTries: [], skips: [] };
    const note = (
      list: string[],
      name: string,
      errors: readonly { message: string }[] = [],
    ): void => {
      if (errors.length > 0)
        list.push(`${name}: ${errors.map(({ message }) => message).join('\n')}`);
    };
    note(report.failures, 'outside any test', unhandled);
    for (const module of modules) {
      const file = module.relativeModuleId;
      for (const suite of [module, ...module.children.allSuites()]) {
        note(report.failures, file, suite.errors());
      }
      for (const test of module.children.allTests()) {
        const result = test.result();
        const name = `${file} > ${test.fullName}`;
        if (result.state === 'passed') {
          report.passed++;
          note(report.secondTries, name, result.errors);
        } else if (result.state === 'failed') note(report.failures, name, result.errors);
        else report.skips.push({ file, reason: ('note' in result && result.note) || 'not run' });
      }
    }
    writeFileSync(REPORT_FILE, JSON.stringify(report));
  }
}
