/** The times of one caller's requests from `startMs` on, in milliseconds since 1970, without end. */
export type ArrivalTimes = (startMs: number) => Generator<number, never>;

const WAVE_MS = 7 * 60_000;

/** Independent arrivals, at a rate that swells and ebbs by a quarter. */
export function steady(perSecond: number): ArrivalTimes {
  const phase = Math.random();
  return function* (atMs) {
    for (;;) {
      const swell = 1 + Math.sin(2 * Math.PI * (phase + atMs / WAVE_MS)) / 4;
      yield (atMs += (-Math.log(1 - Math.random()) * 1000) / (perSecond * swell));
    }
  };
}

/** A batch job: about `calls` requests in a rush, then a rest. */
export const bursts = (calls: number, restSeconds: number): ArrivalTimes =>
  function* (atMs) {
    const roughly = (value: number): number => value * (0.8 + 0.4 * Math.random());
    yield (atMs += Math.random() * 5000);
    for (;;) {
      for (let left = roughly(calls); left > 1; left--) yield (atMs += roughly(15));
      yield (atMs += roughly(restSeconds * 1000));
    }
  };
