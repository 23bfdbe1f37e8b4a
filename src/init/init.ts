import { dirname } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import { makeFolder, publishFile } from '../base/files.ts';
import { prepareContainer } from '../channel/life.ts';
import { leaveNote, POD_NAME } from '../channel/notes.ts';
import { shareSettings } from '../channel/settings.ts';
import { publishFailure, publishStatus, READY } from '../channel/status.ts';
import { parseTemplate, sealTemplate, templateFile, templateText } from '../channel/template.ts';
import { reserveStates } from '../handover/protocol.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Installer } from '../osspecific/host.ts';
import { EXIT_BAD_START, ExitError } from '../pod/exit-codes.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';
import type { Features } from '../pod/settings.ts';
import { readFeatures } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import { mainNames, WAIT } from '../pod/template.ts';

export interface InitSettings {
  templateText: string;
  template: Template;
  features: Features;
  env: Environment;
}

/** All of `init` but the input artifacts. */
export function runInit(env: Environment, paths: Paths, installer: Installer): Template {
  const settings = readInitSettings(env, paths);
  layOutPod(settings, paths, installer);
  sealTemplate(settings.templateText, paths, env);
  installer.installSelf(`${paths.shared}/argoexec`);
  return settings.template;
}

/** The start of `supervisor`. With nothing to load, the commands needn't wait for the rest of it. */
export function prepareInitless(env: Environment, paths: Paths, installer: Installer): Template {
  try {
    const settings = readInitSettings(env, paths);
    layOutPod(settings, paths, installer);
    if (settings.template.inputArtifacts.length === 0) publishStatus(paths, READY);
    return settings.template;
  } catch (error) {
    publishFailure(paths, messageOf(error));
    throw error;
  }
}

function layOutPod(settings: InitSettings, paths: Paths, installer: Installer): void {
  const template = settings.template;
  const shared = sharedVolume(paths);
  for (const name of mainNames(template).concat(template.sidecars)) {
    shared.makeFolder(containerFolder(paths, name));
  }
  shared.makeFolder(outputsFolder(paths));
  prepareContainer(paths, WAIT, installer.prepareSign);
  reserveStates(paths, template);
  shared.publish(templateFile(paths), Buffer.from(settings.templateText), 0o444);
  shareSettings(paths, settings.env);
  if (settings.features.pauseOnFailureMs > 0)
    leaveNote(paths, POD_NAME, settings.env('ARGO_POD_NAME'));
  if (template.script !== undefined) {
    makeFolder(dirname(paths.script));
    publishFile(paths.script, Buffer.from(template.script), 0o755);
  }
}

export function readInitSettings(env: Environment, paths: Paths): InitSettings {
  try {
    const text = templateText(paths, env('ARGO_TEMPLATE'));
    const template = parseTemplate(text);
    // A bad value is better found here than in the user's container.
    return { templateText: text, template, features: readFeatures(env, template), env };
  } catch (error) {
    throw new ExitError(messageOf(error), EXIT_BAD_START);
  }
}
