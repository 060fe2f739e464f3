import { REPOSITORY_ROOT, run, tempFolder } from '@spillway/testbed';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const SDK_FOLDER = join(REPOSITORY_ROOT, 'libs/sdk');

/** The path of a tarball of the built SDK. */
export async function packSdk(): Promise<string> {
  const folder = tempFolder('pack');
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], { cwd: SDK_FOLDER });
  return join(folder, readdirSync(folder)[0]!);
}

/** Makes the folder a project that has installed that tarball. */
export async function installSdk(project: string): Promise<void> {
  writeFileSync(join(project, 'package.json'), '{}');
  const args = ['install', '--offline', '--no-audit', '--prefix', project, await packSdk()];
  await run('npm', args, { cwd: project });
}
