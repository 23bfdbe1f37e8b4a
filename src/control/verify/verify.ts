import { quote } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { itemsOf } from '../../base/json.ts';
import { Limiter } from '../../base/limiter.ts';
import { WORKFLOW_LABEL } from '../../taskresult/report.ts';
import type { Cluster } from '../cluster.ts';
import type { Check as Line, Verdict } from '../doctor/check.ts';
import { fail, ok, unlessForbidden, warn } from '../doctor/check.ts';
import type { Check } from './checks.ts';
import { CHECKS, IMAGE, START, STORE, TOO_SLOW, unlessSucceeded } from './checks.ts';
import { cleanUp, prefixOf } from './clean-up.ts';
import { likelyFix } from './fixes.ts';
import type { Outcome } from './outcome.ts';
import { locationIn } from './outcome.ts';
import type { Executor, Setting, Site, VerifyRequest } from './setting.ts';
import { isBucket, UNKNOWN_SITE } from './setting.ts';
import { Workflows } from './workflows.ts';

/** How one executor did in one check. */
export interface Trial {
  passed: boolean;
  /** Empty after a pass. */
  message: string;
  seconds: number;
  workflow: string;
}

export type Finding = Line & Partial<Record<Executor, Trial>>;

const WORKFLOWS_AT_ONCE = 8;
const OUT_OF_REACH = {
  agent: 'HTTP and plugin templates run in the agent',
  'artifact-gc': 'artifacts are collected in a pod of its own',
};

/**
 * Runs each check on the cluster's own executor and on the image, and clears up whatever happens.
 * `tell` gets each finding as it is made. Once `signal` fires, the findings so far are given.
 */
export async function verify(
  cluster: Cluster,
  request: VerifyRequest,
  signal: AbortSignal,
  tell: (finding: Finding, total: number) => void,
): Promise<Finding[]> {
  const checks = choose(request.only);
  const run = new Run(cluster, request, signal, (finding) => tell(finding, checks.length + 3));
  let failure: unknown;
  await run.check(checks).catch((error: unknown) => (failure = error));
  await run.cleanUp();
  if (failure !== undefined && !signal.aborted) throw failure;
  const order = [IMAGE, START, ...CHECKS]
    .map(({ name }) => name)
    .concat(Object.keys(OUT_OF_REACH), 'clean-up');
  return run.findings.toSorted((a, b) => order.indexOf(a.check) - order.indexOf(b.check));
}

function choose(only: string[]): Check[] {
  const names = [IMAGE, START, ...CHECKS].map(({ name }) => name);
  const stranger = only.find((name) => !names.includes(name));
  if (stranger !== undefined)
    throw new Error(`--only: ${quote(stranger)} is none of ${names.join(', ')}`);
  return CHECKS.filter(({ name }) => only.length === 0 || only.includes(name));
}

class Run {
  readonly findings: Finding[] = [];
  private readonly cluster: Cluster;
  private readonly request: VerifyRequest;
  private readonly tell: (finding: Finding) => void;
  private readonly workflows: Workflows;
  private readonly limiter = new Limiter(WORKFLOWS_AT_ONCE);
  private readonly ending = new AbortController();
  private readonly signal: AbortSignal;
  private readonly trials: Promise<Trial>[] = [];
  private site = UNKNOWN_SITE;
  private isImageSound = false;
  private doesStoreWork = false;

  constructor(
    cluster: Cluster,
    request: VerifyRequest,
    signal: AbortSignal,
    tell: (finding: Finding) => void,
  ) {
    this.cluster = cluster;
    this.request = request;
    this.tell = tell;
    this.workflows = new Workflows(cluster, request);
    this.signal = AbortSignal.any([signal, this.ending.signal]);
  }

  async check(checks: Check[]): Promise<void> {
    const blocker = await this.begin();
    const lack = ({ needs, namesKeys }: Check): string | undefined => {
      if (needs && !this.site.repository) return 'the namespace has no artifact repository';
      if (needs === 'bucket' && !isBucket(this.site))
        return "the repository's store can't be listed";
      return namesKeys && !this.site.keyPrefix
        ? 'no key that names this run could be stored'
        : undefined;
    };
    await Promise.all(
      checks.map(async (check) => {
        const reason = blocker ?? lack(check);
        if (reason) return this.skip(check.name, reason);
        const [current, candidate] = await Promise.all([
          check.kind === 'both' && this.request.compares ? this.try(check, 'current') : undefined,
          this.try(check, 'candidate'),
        ]);
        this.judge(check, candidate, current);
      }),
    );
    for (const [name, why] of Object.entries(OUT_OF_REACH))
      this.skip(name, `${why}, which podSpecPatch can't reach`);
  }

  async cleanUp(): Promise<void> {
    this.ending.abort();
    await Promise.allSettled(this.trials);
    const trials = this.findings.flatMap(({ current, candidate }) =>
      [current ?? [], candidate ?? []].flat(),
    );
    const kept = trials
      .filter(({ passed }) => !passed && this.request.keepsFailed)
      .map(({ workflow }) => workflow);
    const setting = this.isImageSound ? this.settingOf('candidate') : undefined;
    this.report({ check: 'clean-up', ...(await cleanUp(this.workflows, setting, kept)) });
  }

  /** Finds out how the cluster makes pods, and whether the image works at all. Gives why nothing more can be tried. */
  private async begin(): Promise<string | undefined> {
    const [current, image] = await Promise.all([
      this.try(START, 'current'),
      this.try(IMAGE, 'candidate'),
    ]);
    if (!current.passed) {
      this.findings.push({
        check: START.name,
        status: 'unknown',
        message: current.message,
        current,
      });
      throw new Error(
        `no step runs on the cluster's own executor: ${current.message}; fix: ${likelyFix(current.message, START.name)}`,
      );
    }
    this.site = await this.readSite(current.workflow);
    this.judge(IMAGE, image, undefined);
    if (!image.passed) {
      this.skip(START.name, 'the check "image" failed');
      return 'the check "image" failed';
    }
    const [candidate] = await Promise.all([
      this.try(START, 'candidate'),
      this.site.repository && this.tryStore(),
    ]);
    this.judge(START, candidate, current);
    this.isImageSound = candidate.passed;
    return candidate.passed ? undefined : 'the check "start" failed';
  }

  private async readSite(workflow: string): Promise<Site> {
    const selectors = { labelSelector: `${WORKFLOW_LABEL}=${workflow}` };
    const read = this.cluster.list('pods', selectors, (pod) =>
      itemsOf(jsonAt(pod, 'spec', 'containers')),
    );
    const [containers = []] = (await read.catch(unlessForbidden)) ?? [];
    const named = (name: string): Json | undefined =>
      containers.find((each) => textAt(each, 'name') === name);
    const [main, repository] = [named('main'), this.outcomeOf(workflow)?.repository];
    return {
      repository: repository && locationIn(repository),
      isInitless: named('supervisor') !== undefined,
      securityContext: main && jsonAt(main, 'securityContext').value,
      keyPrefix: '',
    };
  }

  /** Saves one object on the current executor. A bucket's policy may allow only keys like that one's. */
  private async tryStore(): Promise<void> {
    const { passed, workflow } = await this.try(STORE, 'current');
    const [key = ''] = (passed && this.outcomeOf(workflow)?.keys) || [];
    const marks = [this.workflows.run, this.workflows.all.get(workflow)?.uid ?? ''];
    this.site = { ...this.site, keyPrefix: prefixOf(key, marks) ?? '' };
    this.doesStoreWork = passed;
  }

  private try(check: Check, executor: Executor): Promise<Trial> {
    const attempt = async (): Promise<Trial> => {
      using _turn = await this.limiter.take();
      const name = `${check.name}-${executor === 'current' ? 'old' : 'new'}`;
      const job = {
        name,
        templates: check.templates(this.settingOf(executor)),
        stopWhen: check.stopWhen,
      };
      const outcome = await this.workflows.see(job, this.signal);
      const message = (check.fault ?? unlessSucceeded)(outcome) ?? '';
      const first = {
        passed: message === '',
        message,
        seconds: outcome.seconds,
        workflow: outcome.name,
      };
      if (!first.passed || !check.sequel) return first;
      const templates = check.sequel(this.settingOf(executor), outcome);
      const next = await this.workflows.see({ name: `${name}-2`, templates }, this.signal);
      const fault = unlessSucceeded(next) ?? '';
      return {
        passed: fault === '',
        message: fault,
        seconds: first.seconds + next.seconds,
        workflow: next.name,
      };
    };
    const trial = attempt();
    this.trials.push(trial);
    return trial;
  }

  private judge(check: Check, candidate: Trial, current: Trial | undefined): void {
    // A check of the image alone says nothing of it if the store fails the current executor too.
    const isComparable = current?.passed ?? (check.needs === undefined || this.doesStoreWork);
    const verdict = verdictOf(check, candidate, isComparable, current);
    this.report({ check: check.name, ...verdict, ...(current && { current }), candidate });
  }

  private skip(check: string, reason: string): void {
    this.findings.push({ check, status: 'unknown', message: `not tried: ${reason}` });
  }

  private report(finding: Finding): void {
    this.findings.push(finding);
    this.tell(finding);
  }

  private settingOf(executor: Executor): Setting {
    return { ...this.site, image: this.request.image, stepImage: this.request.stepImage, executor };
  }

  private outcomeOf(workflow: string): Outcome | undefined {
    return this.workflows.all.get(workflow)?.last;
  }
}

function verdictOf(
  { name, shows, kind }: Check,
  candidate: Trial,
  isComparable: boolean,
  current: Trial | undefined,
): Verdict {
  if (candidate.passed) {
    return ok(
      current?.passed === false
        ? `${shows}; the current executor fails: ${current.message}`
        : shows,
    );
  }
  const fix = likelyFix(candidate.message, name);
  if (candidate.message === TOO_SLOW) return { status: 'unknown', message: TOO_SLOW, fix };
  if (!isComparable)
    return {
      status: 'unknown',
      message: `the current executor fails too: ${candidate.message}`,
      fix,
    };
  return (kind === 'extra' ? warn : fail)(candidate.message, fix);
}
