// Preloaded into a server: its calendar runs on from CLOCK_STARTS_AT_MS, so old usage is still kept.
const offsetMs = Number(process.env.CLOCK_STARTS_AT_MS) - Date.now();
const realNow = Date.now;
Date.now = () => realNow() + offsetMs;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args) => new RealDate(...(args.length > 0 ? args : [Date.now()])),
});
