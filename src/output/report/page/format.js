// Formatting of numbers, times and paths, and DOM helpers. Strings from a trace are untrusted, so
// they are only ever inserted as text nodes. Times are nanoseconds from the first event, or event
// numbers if the trace has no clock.
const getElement = (id) => document.getElementById(id);
const summary = JSON.parse(getElement("data").textContent);

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createColorBox(className, color, width) {
  const box = createElement("span", { className });
  Object.assign(box.style, { background: color, width });
  return box;
}

// Replaces control characters and bidirectional formatting characters by \uXXXX.
function escapeControls(text) {
  const escapeCharacter = (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0");
  return text.replace(/[\u0000-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escapeCharacter);
}

const formatInteger = (number) => Math.round(number).toLocaleString("en-US");
const formatQuantity = (count, noun) =>
  `${formatInteger(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
const formatRate = (rate) => (rate >= 100 ? formatInteger(rate) : String(+rate.toPrecision(3)));
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

function formatSize(byteCount) {
  const unit = Math.floor(Math.log2(Math.max(byteCount, 1)) / 10);
  return unit ? `${(byteCount / 1024 ** unit).toFixed(1)} ${" KMGTPE"[unit]}iB` : `${byteCount} B`;
}

// Uses enough digits to distinguish times that differ by `precision`.
function formatTime(time, precision = Math.abs(time) / 500) {
  if (!summary.has_clock) return formatInteger(time);
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(Math.abs(time), precision, 1)) / 3));
  const digitCount = Math.max(3 * unit - Math.floor(Math.log10(Math.max(precision, 1))), 0);
  const options = { minimumFractionDigits: digitCount, maximumFractionDigits: digitCount };
  return `${(time / 1000 ** unit).toLocaleString("en-US", options)} ${["ns", "µs", "ms", "s"][unit]}`;
}

const formatDuration = (duration) =>
  summary.has_clock ? formatTime(duration) : formatQuantity(duration, "event");

// Returns seconds from the clock's origin, in the syntax of --begin and --end.
function formatAbsoluteTime(time) {
  const nanoseconds = BigInt(summary.origin) + BigInt(Math.round(time));
  const digits = String(nanoseconds < 0 ? -nanoseconds : nanoseconds).padStart(10, "0");
  return `${nanoseconds < 0 ? "-" : ""}${digits.slice(0, -9)}.${digits.slice(-9)}`;
}

// Returns the longest directory prefix of all stream paths, with its trailing slash, or "".
function findCommonDirectory(streams) {
  let directory = streams.length ? streams[0].path.replace(/[^/]*$/, "") : "";
  for (const stream of streams)
    while (!stream.path.startsWith(directory)) directory = directory.replace(/[^/]*\/$/, "");
  return directory;
}

const commonDirectory = findCommonDirectory(summary.streams);
const formatRelativePath = (path) =>
  escapeControls(path.startsWith(commonDirectory) ? path.slice(commonDirectory.length) : path);

// The hue advances by the golden angle, so consecutive indices get contrasting colors.
const getPaletteColor = (index) => `hsl(${(222 + 137.5 * index) % 360} 58% 54%)`;

// `key` is a member of the summary. `style` is both a CSS class and a theme color.
const LOSS_KINDS = [
  { key: "discarded_events", noun: "event", verb: "discarded", style: "loss" },
  { key: "lost_packets", noun: "packet", verb: "lost", style: "loss" },
  { key: "skipped_bytes", noun: "byte", verb: "skipped", style: "damage" },
];

// A `count` of 0 means that the tracer did not report the number.
const formatLoss = (kind, count) =>
  `${count ? formatQuantity(count, kind.noun) : `Some ${kind.noun}s`} ${kind.verb}`;
