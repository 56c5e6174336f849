// Numbers for people.
import { format } from "d3-format";

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
] as const;

export const showCount = format(",~f");
export const showPercent = format(".1%");
export const showBrief = format(".3~s");

export function showNumber(value: number): string {
  return format(Number.isInteger(value) ? "," : ",.6~g")(value);
}

function unitOf(ns: number): (typeof TIME_UNITS)[number] {
  return TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.9995) ?? TIME_UNITS[3];
}

/** To three digits. */
export function showTime(ns: number): string {
  const [size, unit] = unitOf(ns);
  const whole = size === 1 || Math.abs(ns) >= 1e12;
  return `${format(whole ? ",.0f" : ".3r")(ns / size)} ${unit}`;
}

/** With the digits that tell apart times which are `step` apart. */
export function showInstant(ns: number, step = 1, largest = ns): string {
  const [size, unit] = unitOf(largest);
  const decimals = Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0);
  return `${format(`,.${decimals}f`)(ns / size)} ${unit}`;
}

export function showBytes(bytes: number): string {
  return format(".3~s")(bytes).replace(/(?<=\d)([a-zA-Z]?)$/, " $1B");
}

/** By the unit that ends a column's heading. */
export function showValue(heading: string, value: number): string {
  if (/^(Start|End|(Worst )?(From|To)) \(ns\)$/.test(heading)) return showInstant(value);
  if (heading.endsWith("(bytes/s)")) return `${showBytes(value)}/s`;
  if (heading.endsWith("(ns)")) return showTime(value);
  if (heading.endsWith("(bytes)")) return showBytes(value);
  if (heading.endsWith("(%)")) return showPercent(value / 100);
  return /(ID|Id|Ctx|Strm)$/.test(heading) ? String(value) : showNumber(value);
}

export function withoutUnit(heading: string): string {
  return heading.replace(/ \((ns|bytes|bytes\/s)\)$/, "");
}

export function plural(count: number, noun: string): string {
  return `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** "50us" and the like, in nanoseconds; NaN for anything else. */
export function parseTime(text: string): number {
  const [, number, unit] = /^\s*([\d.]+)\s*(s|ms|[uµ]s|ns)\s*$/.exec(text) ?? [];
  return (
    Number(number) * (TIME_UNITS.find(([, own]) => own === unit?.replace("u", "µ"))?.[0] ?? NaN)
  );
}
