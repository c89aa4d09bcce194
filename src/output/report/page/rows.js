// The rows of the timeline. A row has a `name`, `draw(viewport)`, and `getTooltip(viewport, x)`.
// A viewport has the `width` and `height` of a canvas in CSS pixels, the times `begin` and `end` at
// its edges and, while drawing, its 2D `context`. write_bins in summary_json.c defines `cells`.
const MIN_COLUMN_WIDTH = 3;
const MIN_LOSS_WIDTH = 3;
const HIT_TOLERANCE = 2;
const getThemeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const convertTimeToX = (viewport, time) =>
  ((time - viewport.begin) / (viewport.end - viewport.begin)) * viewport.width;

// Returns the pixel range of a time interval, clipped to the viewport and at least `minWidth` wide,
// or null if the interval is outside the viewport.
function getPixelRange(viewport, { begin, end }, minWidth) {
  if (end < viewport.begin || begin > viewport.end) return null;
  const left = Math.min(Math.max(convertTimeToX(viewport, begin), 0), viewport.width - minWidth);
  return { left, width: Math.max(Math.min(convertTimeToX(viewport, end), viewport.width) - left, minWidth) };
}

function isHit(viewport, x, interval, minWidth = 1) {
  const range = getPixelRange(viewport, interval, minWidth);
  return range && x >= range.left - HIT_TOLERANCE && x <= range.left + range.width + HIT_TOLERANCE;
}

function decodeIntervals({ cells }) {
  const intervals = [];
  for (let i = 0, begin = 0; i < cells.length; i += 4) {
    begin += cells[i];
    intervals.push({ begin, end: begin + cells[i + 1], weight: cells[i + 2], threadNumber: cells[i + 3] });
  }
  return intervals;
}

// A histogram of event counts. Each column covers an integral number of bins, so counts are exact.
// `color` is an hsl() value or the name of a theme color.
function createCountRow(name, { shift, cells }, color) {
  const binWidth = 2 ** shift;
  // Bins are aligned in absolute time, so the first one starts this long before the first event.
  const binOffset = Number(BigInt.asUintN(shift, BigInt(summary.origin)));

  function computeColumns(viewport) {
    const binsPerColumn = Math.ceil(
      (MIN_COLUMN_WIDTH * (viewport.end - viewport.begin)) / viewport.width / binWidth,
    );
    const columns = [];
    for (let i = 0, binIndex = 0; i < cells.length; i += 2) {
      binIndex += cells[i];
      const begin = Math.floor(binIndex / binsPerColumn) * binsPerColumn * binWidth - binOffset;
      const end = begin + binsPerColumn * binWidth;
      if (end <= viewport.begin || begin >= viewport.end) continue;
      if (columns.at(-1)?.begin !== begin) columns.push({ begin, end, eventCount: 0 });
      columns.at(-1).eventCount += cells[i + 1];
    }
    return columns;
  }

  return {
    name,
    draw(viewport) {
      const columns = computeColumns(viewport);
      const maxCount = Math.max(...columns.map((column) => column.eventCount));
      viewport.context.fillStyle = color.startsWith("hsl") ? color : getThemeColor(color);
      for (const column of columns) {
        const { left, width } = getPixelRange(viewport, column, 1);
        const height = Math.max(((viewport.height - 4) * column.eventCount) / maxCount, 1.5);
        const x = Math.round(left);
        const gap = width > 6 ? 1 : 0;
        viewport.context.fillRect(
          x,
          viewport.height - 1 - height,
          Math.round(left + width) - x - gap,
          height,
        );
      }
    },
    getTooltip(viewport, x) {
      // Columns are adjacent, so the two tests cancel the tolerance.
      const column = computeColumns(viewport).find(
        (candidate) =>
          isHit(viewport, x + HIT_TOLERANCE, candidate) && isHit(viewport, x - HIT_TOLERANCE, candidate),
      );
      if (!column) return "No events";
      const duration = column.end - column.begin;
      const rate = summary.has_clock ? ` (${formatRate((1e9 * column.eventCount) / duration)} a second)` : "";
      return `${formatQuantity(column.eventCount, "event")} in ${formatDuration(duration)}${rate}`;
    },
  };
}

// The scheduling slices of a CPU. Slices that begin in the same bin are merged into one interval,
// whose weight is their total duration and whose thread is that of the longest.
function createCpuRow(cpu) {
  const slices = decodeIntervals(cpu);
  const getUtilization = ({ begin, end, weight }) => (end > begin ? Math.min(weight / (end - begin), 1) : 1);
  const formatThread = (slice) => {
    const [id, name] = summary.threads[slice.threadNumber - 1] ?? [];
    return id ? `${escapeControls(name)} (${id})` : "Another thread";
  };
  return {
    name: `${escapeControls(cpu.name)} · ${formatPercent(cpu.busy / Math.max(summary.end, 1))} busy`,
    draw(viewport) {
      const { context } = viewport;
      for (const slice of slices) {
        const range = getPixelRange(viewport, slice, 0.5);
        if (!range) continue;
        const height = Math.max((viewport.height - 4) * getUtilization(slice), 2);
        context.fillStyle = getPaletteColor(slice.threadNumber);
        context.fillRect(range.left, viewport.height - 2 - height, range.width, height);
        if (range.width < 40 || height < 14) continue;
        let text = formatThread(slice);
        if (context.measureText(text).width > range.width - 8) text = text.replace(/ \(\d+\)$/, "");
        context.fillStyle = "#fff";
        if (context.measureText(text).width <= range.width - 8)
          context.fillText(text, range.left + 4, viewport.height - 6);
      }
    },
    getTooltip(viewport, x) {
      const time = viewport.begin + (x / viewport.width) * (viewport.end - viewport.begin);
      const slice =
        slices.find(({ begin, end }) => begin <= time && time <= end) ??
        slices.find((candidate) => isHit(viewport, x, candidate));
      if (!slice) return "Idle, or not known";
      const duration = slice.end - slice.begin;
      const utilization = slice.weight < duration ? `, ${formatPercent(getUtilization(slice))} busy` : "";
      const mayBeMerged = duration < 2 ** (cpu.shift + 1) && cpu.shift;
      return `${mayBeMerged ? "Mainly " : ""}${formatThread(slice)} for ${formatDuration(duration)}${utilization}`;
    },
  };
}

const lossIntervals = LOSS_KINDS.flatMap((kind) =>
  decodeIntervals(summary[kind.key]).map((interval) => ({ ...interval, kind })),
);

// Fills one path for each color, so that the opacity does not accumulate where intervals overlap.
function drawLosses(viewport, opacity, top, height) {
  const { context } = viewport;
  context.globalAlpha = opacity;
  for (const style of ["loss", "damage"]) {
    context.beginPath();
    for (const loss of lossIntervals) {
      const range = loss.kind.style === style && getPixelRange(viewport, loss, MIN_LOSS_WIDTH);
      if (range) context.rect(range.left, top, range.width, height);
    }
    context.fillStyle = getThemeColor(style);
    context.fill();
  }
  context.globalAlpha = 1;
}

const lossRow = {
  name: "Losses and damage",
  draw: (viewport) => drawLosses(viewport, 1, 6, viewport.height - 12),
  getTooltip(viewport, x) {
    const hits = lossIntervals.filter((loss) => isHit(viewport, x, loss, MIN_LOSS_WIDTH));
    const lines = LOSS_KINDS.flatMap((kind) => {
      const losses = hits.filter((loss) => loss.kind === kind);
      return losses.length
        ? formatLoss(
            kind,
            losses.reduce((sum, loss) => sum + loss.weight, 0),
          )
        : [];
    });
    return lines.join("\n") || "None here";
  },
};
