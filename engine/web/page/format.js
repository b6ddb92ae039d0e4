// Numbers and times in words, and the ticks of axes.
"use strict";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | null | undefined} value */
const amount = (value) => (value ? (value >= 100 ? WHOLE : THREE_DIGITS).format(value) : "–");

/** @param {number} count @param {string} noun */
const countOf = (count, noun) => `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} ms */
function spoken(ms) {
  if (ms < 10 * SECOND) return `${(Math.max(ms, 0) / SECOND).toFixed(1)} s`;
  ms = Math.round(ms / SECOND) * SECOND;
  if (ms < 2 * MINUTE) return `${ms / SECOND} s`;
  if (ms < 2 * HOUR) return `${Math.floor(ms / MINUTE)} min`;
  if (ms < 3 * DAY) return `${Math.floor(ms / HOUR)} h ${twoDigits(Math.floor(ms / MINUTE) % 60)} min`;
  return `${Math.floor(ms / DAY)} d ${Math.floor(ms / HOUR) % 24} h`;
}

/** @param {number} value */
const twoDigits = (value) => String(value).padStart(2, "0");

/**
 * "2030-01-31 13:00:00", in the reader's time zone.
 * @param {number | string} time
 */
function localTime(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * stint writes the login node's times into its messages. This puts them into the reader's zone, as all others are.
 * @param {string} text
 */
function inLocalTime(text) {
  /** @param {string} time */
  const asUtc = (time) => Date.parse(`${time.replace(" ", "T")}Z`);
  const offset = Math.round((asUtc(campaign.view.local_now) - campaign.view.now) / MINUTE) * MINUTE;
  return text.replace(/(?<=since |until |time )\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g, (time) =>
    Number.isNaN(asUtc(time)) ? time : localTime(asUtc(time) - offset),
  );
}

/** @param {number} bytes */
function sizeText(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  return `${THREE_DIGITS.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/**
 * One word for a POSIX shell.
 * @param {string} text
 */
const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * The least of 1, 2, 5, 10, 20... at any scale that is no less than `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step */
function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step + 1e-9) - first + 1) }, (_, i) => (first + i) * step);
}

/** @param {number} from @param {number} to @param {number} most @returns {[number, string][]} */
function timeTicks(from, to, most) {
  const steps = [1, 2, 5, 10, 15, 30]
    .flatMap((n) => [n * SECOND, n * MINUTE])
    .concat([1, 2, 3, 6, 12].map((n) => n * HOUR));
  const least = (to - from) / Math.max(most, 1);
  const step = Math.min(...steps.filter((each) => each >= least), Math.max(1, roundStep(least / DAY)) * DAY);
  const offset = new Date(from).getTimezoneOffset() * MINUTE;
  return multiples(from - offset, to - offset, step).map((local) => {
    const date = new Date(local);
    const day = `${date.getUTCDate()} ${date.toUTCString().slice(8, 11)}`;
    return [local + offset, local % DAY === 0 ? day : date.toISOString().slice(11, step < MINUTE ? 19 : 16)];
  });
}
