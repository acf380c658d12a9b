const numbers = new Intl.NumberFormat("en");

export const number = (count) => numbers.format(count);

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => (share > 9.99 ? ">999%" : `${Math.round(share * 100)}%`);

export const byName = new Intl.Collator("en", { numeric: true }).compare;

const amounts = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const IN_BYTES = /^(memory|ephemeral-storage|hugepages-.*)$/;

export function amount(resource, value) {
  const power = IN_BYTES.test(resource) && value ? Math.min(5, Math.floor(Math.log2(Math.abs(value)) / 10)) : 0;
  return power > 0 ? `${amounts.format(+(value / 1024 ** power).toFixed(1))}${"KMGTP"[power - 1]}i` : amounts.format(value);
}

// In UTC, like the times in statuses and logs that they are read beside.
export const day = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);

export const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 19);

export const moment = (seconds, now) => `${day(seconds) === day(now) ? "" : `${day(seconds)} `}${clock(seconds)} UTC`;

const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export function relative(seconds, now) {
  const span = Math.abs(seconds - now);
  const [unit, length] = UNITS.find(([, each]) => span >= 2 * each) ?? ["s", 1];
  const size = `${number(Math.round(span / length))} ${unit}`;
  return seconds > now ? `in ${size}` : `${size} ago`;
}
