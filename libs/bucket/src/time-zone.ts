/*
 * A "wall time" is what a zone's clocks show, counted as if it were UTC, so that `Date`'s UTC
 * methods do its calendar arithmetic. Zone rules come from the runtime's `Intl`.
 */
export const DAY_MS = 86_400_000;
const MAX_DAYS_REMEMBERED = 1024;
/** As in "GMT+05:30". Plain "GMT" has no parts. */
const OFFSET = /GMT([+−-])(\d+):(\d+)(?::(\d+))?/;

class TimeZone {
  private readonly format: Intl.DateTimeFormat;
  /** By UTC day, the offset at its start. Asking `Intl` takes microseconds, and each new key asks. */
  private readonly offsetsMs = new Map<number, number>();

  constructor(timeZone: string) {
    this.format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  }

  offsetMsAt(epochMs: number): number {
    const day = Math.floor(epochMs / DAY_MS);
    const offsetMs = this.offsetMsOnDay(day);
    return offsetMs === this.offsetMsOnDay(day + 1) ? offsetMs : this.lookUp(epochMs);
  }

  private offsetMsOnDay(day: number): number {
    let offsetMs = this.offsetsMs.get(day);
    if (offsetMs !== undefined) return offsetMs;
    if (this.offsetsMs.size >= MAX_DAYS_REMEMBERED) this.offsetsMs.clear();
    this.offsetsMs.set(day, (offsetMs = this.lookUp(day * DAY_MS)));
    return offsetMs;
  }

  private lookUp(epochMs: number): number {
    const [, sign = '+', hours = 0, minutes = 0, seconds = 0] =
      OFFSET.exec(this.format.format(epochMs)) ?? [];
    const offsetMs = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
    return sign === '+' ? offsetMs : -offsetMs;
  }
}

const zones = new Map<string, TimeZone>();

function offsetMsAt(epochMs: number, name: string | undefined): number {
  if (name === undefined) return 0;
  let zone = zones.get(name);
  if (!zone) zones.set(name, (zone = new TimeZone(name)));
  return zone.offsetMsAt(epochMs);
}

/** An unset zone is UTC. */
export function toWallMs(epochMs: number, timeZone: string | undefined): number {
  return epochMs + offsetMsAt(epochMs, timeZone);
}

/** A time that clocks show twice is its first. One that they skip is as late as the skip is long. */
export function toEpochMs(wallMs: number, timeZone: string | undefined): number {
  const byOldOffset = wallMs - offsetMsAt(wallMs - DAY_MS, timeZone);
  if (toWallMs(byOldOffset, timeZone) === wallMs) return byOldOffset;
  const byNewOffset = wallMs - offsetMsAt(wallMs + DAY_MS, timeZone);
  return toWallMs(byNewOffset, timeZone) === wallMs ? byNewOffset : byOldOffset;
}
