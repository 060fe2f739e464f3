import { withoutDefaults, type Edit, type Sync } from '@spillway/contracts';
import type { CatalogChange, CatalogState } from '../../policies';

const FRAME_CHARACTERS = 64 * 1024;

/** A snapshot or a change as frames. Each is encoded when first needed, once for all who get it. */
export class SyncFrames {
  private readonly frames: Buffer[] = [];
  private edits: Iterator<Edit> | undefined;

  constructor(
    private readonly type: Sync['type'],
    readonly version: number,
    edits: Iterable<Edit>,
  ) {
    this.edits = edits[Symbol.iterator]();
  }

  /** Ask for them in order. */
  frame(index: number): { frame: Buffer; isLast: boolean } {
    const frame = (this.frames[index] ??= this.encodeNext());
    return { frame, isLast: !this.edits && index === this.frames.length - 1 };
  }

  private encodeNext(): Buffer {
    const edits: string[] = [];
    for (let length = 0; this.edits && length < FRAME_CHARACTERS;) {
      const next = this.edits.next();
      if (next.done) this.edits = undefined;
      else length += edits[edits.push(encode(next.value)) - 1]!.length;
    }
    const head = `"type":"${this.type}","version":${this.version}${this.edits ? ',"more":true' : ''}`;
    return Buffer.from(`{${head},"edits":[${edits.join()}]}`);
  }
}

function encode(edit: Edit): string {
  return JSON.stringify(
    edit.op === 'policy'
      ? { ...edit, policy: withoutDefaults({ ...edit.policy, envoy: undefined }) }
      : edit,
  );
}

/** Instances that follow the same policies share one snapshot, for as long as any is being sent it. */
export class Snapshots {
  private readonly inUse = new Map<string, WeakRef<SyncFrames>>();
  private readonly finished = new FinalizationRegistry<string>((id) => {
    if (!this.inUse.get(id)?.deref()) this.inUse.delete(id);
  });

  of(state: CatalogState, policies: Iterable<string>): SyncFrames {
    const names = [...policies].sort();
    const id = names.map((name) => `${name}@${state.require(name).changedVersion}`).join();
    let frames = this.inUse.get(id)?.deref();
    if (!frames) {
      frames = new SyncFrames('snapshot', state.version, state.snapshot(names));
      this.inUse.set(id, new WeakRef(frames));
      this.finished.register(frames, id);
    }
    return frames;
  }
}

export function framesOfChange(change: CatalogChange, policies: string[]): SyncFrames {
  return new SyncFrames('change', change.version, change.edits(...policies));
}
