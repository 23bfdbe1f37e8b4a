import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, numberOf, textOf } from '../../base/json.ts';
import type { Fields } from '../../base/protobuf.ts';
import { encode, Message } from '../../base/protobuf.ts';
import { hasEnded, Peer } from '../../channel/life.ts';
import { system } from '../../osspecific/system.ts';
import type { Paths } from '../../pod/paths.ts';
import { checkContainerName, WAIT } from '../../pod/template.ts';
import type { PluginLocation } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { call } from './grpc.ts';

const DEFAULT_CONNECT_SECONDS = 5;
const SUCCESS_FIELD = 1;
const ERROR_FIELD = 2;

/** One artifact at a plugin. A path must be on a mount that the plugin's container has too. */
export interface PluginArtifact {
  description: string;
  load: (path: string) => Promise<void>;
  save: (path: string) => Promise<void>;
  remove: () => Promise<void>;
}

/** `location` is that of `artifact`, resolved. */
export function atPlugin(
  location: PluginLocation,
  artifact: Json,
  context: StoreContext,
): PluginArtifact {
  const name = pluginNameOf(location);
  const seconds = location.connectionTimeoutSeconds;
  const message = encodeArtifact(artifact, location);
  const sidecar = new Peer(context.paths, `artifact-plugin-${name}`, system.signs, WAIT);
  const server = {
    socket: `${socketFolder(context.paths, name)}/socket`,
    connectLimitMs: (seconds > 0 ? seconds : DEFAULT_CONNECT_SECONDS) * 1000,
    checkAlive(): void {
      if (hasEnded(sidecar.state()))
        throw new Error(`its server has ended; see the log of ${sidecar.name}`);
    },
  };

  async function ask(verb: string, method: string, request: Fields): Promise<void> {
    try {
      const path = `/artifact.ArtifactService/${method}`;
      const answer = new Message(await call(server, path, encodeSparse(request), context.signal));
      const error = answer.text(ERROR_FIELD);
      if (!answer.number(SUCCESS_FIELD)) throw new Error(error || 'it gave no reason');
    } catch (cause) {
      throw new Error(`plugin ${name} ${verb} failed: ${messageOf(cause)}`, { cause });
    }
  }

  return {
    description: `${name}:${location.key}`,
    load: (path) => ask('load', 'Load', { 1: message, 2: path }),
    save: (path) => ask('save', 'Save', { 1: path, 2: message }),
    remove: () => ask('delete', 'Delete', { 1: message }),
  };
}

export function pluginNameOf({ at, name }: PluginLocation): string {
  return checkContainerName(`${at}.name`, name);
}

export function socketFolder(paths: Paths, plugin: string): string {
  return `${paths.temporary}/artifact-plugins/${plugin}`;
}

function encodeArtifact(artifact: Json, location: PluginLocation): Buffer {
  const text = (name: string): string => textOf(field(artifact, name));
  const flag = (name: string): boolean => flagOf(field(artifact, name));
  return encodeSparse({
    1: text('name'),
    2: text('path'),
    3: numberOf(field(artifact, 'mode')),
    4: text('from'),
    5: encodeSparse({
      1: location.name,
      2: location.configuration,
      3: location.connectionTimeoutSeconds,
      4: location.key,
    }),
    6: flag('optional'),
    7: text('subPath'),
    8: flag('recurseMode'),
    9: text('fromExpression'),
    10: flag('deleted'),
  });
}

/** As in proto3, an empty or zero value isn't sent. */
function encodeSparse(fields: Fields): Buffer {
  return encode(Object.fromEntries(Object.entries(fields).filter(([, value]) => value)));
}
