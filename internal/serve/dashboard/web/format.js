// Numbers in three digits or so. What is not known is a dash.

const digits = (n) => String(Math.abs(n) >= 99.5 ? Math.round(n) : Number(n.toPrecision(3)));

// scaled takes each unit with how many of it make the next.
const scaled = (...units) => (n) => {
  if (n == null) return "–";
  let i = 0;
  for (; i < units.length - 1 && Math.abs(n) >= Math.min(units[i][1], 999.5); i++) n /= units[i][1];
  return n === 0 ? "0" : digits(n) + units[i][0];
};

export const count = scaled(["", 1000], ["k", 1000], ["M", 1000], ["G", 1000], ["T"]);
export const bytes = scaled([" B", 1024], [" KiB", 1024], [" MiB", 1024], [" GiB", 1024], [" TiB"]);
const micros = scaled([" µs", 1000], [" ms", 1000], [" s", 60], [" min", 60], [" h", 24], [" d"]);
export const millis = (n) => micros(n == null ? n : n * 1000);
export const seconds = (n) => millis(n == null ? n : n * 1000);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function backlog(b) {
  if (!b) return "–";
  if (!b.waiting) return "none";
  return b.rows ? `${count(b.rows)} rows` : b.bytes ? bytes(b.bytes) : "some";
}
