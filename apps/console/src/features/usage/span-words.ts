type Time = string | number;

const hasSameDay = (a: Date, b: Date): boolean => a.toDateString() === b.toDateString();

/** In the browser's time zone, leaving out what goes without saying beside `near`. */
export function timeInWords(time: Time, near: Time = Date.now()): string {
  const [date, other] = [new Date(time), new Date(near)];
  return date.toLocaleString('en', {
    year: date.getFullYear() === other.getFullYear() ? undefined : 'numeric',
    ...(!hasSameDay(date, other) && { month: 'short', day: 'numeric' }),
    hour: '2-digit',
    minute: '2-digit',
    second: date.getSeconds() === 0 ? undefined : '2-digit',
    hourCycle: 'h23',
  });
}

/** "Jan 5, 09:00 – 17:30". */
export function rangeInWords(from: Time, to: Time, now: Time = Date.now()): string {
  return `${timeInWords(from, now)} – ${timeInWords(to, from)}`;
}
