// The timeline: groups of rows, the visible time range (`view`), and the input handlers that pan
// and zoom it. A `fraction` is a horizontal position, from 0 at the left edge to 1 at the right.
const INITIAL_ROW_COUNT = 12;
const ROW_COUNT_INCREMENT = 50;
const MIN_VIEW_DURATION = 10;

// A loss can extend far beyond the events, as one in a final packet does, so the full range
// includes only its nearer endpoint.
const fullRange = {
  begin: Math.min(0, ...lossIntervals.map((loss) => loss.end)),
  end: Math.max(MIN_VIEW_DURATION, summary.end + 1, ...lossIntervals.map((loss) => loss.begin)),
};
const view = { ...fullRange };
const rowsByCanvas = new Map();
const axisCanvas = getElement("axis").querySelector("canvas");

const getViewport = (canvas) => ({ ...view, width: canvas.clientWidth, height: canvas.clientHeight });

function computeTicks(viewport) {
  const minStep = Math.max((120 * (viewport.end - viewport.begin)) / viewport.width, 1);
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= minStep);
  const firstIndex = Math.ceil(viewport.begin / step);
  const count = Math.floor(viewport.end / step) - firstIndex + 1;
  return { step, times: Array.from({ length: count }, (_, i) => (firstIndex + i) * step) };
}

function drawRow(row, canvas) {
  const viewport = getViewport(canvas);
  if (!viewport.width) return;
  canvas.width = viewport.width * devicePixelRatio;
  canvas.height = viewport.height * devicePixelRatio;
  viewport.context = canvas.getContext("2d");
  viewport.context.scale(devicePixelRatio, devicePixelRatio);
  viewport.context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  viewport.context.fillStyle = getThemeColor("border");
  for (const time of computeTicks(viewport).times)
    viewport.context.fillRect(Math.round(convertTimeToX(viewport, time)), 0, 1, viewport.height);
  if (row.showsLosses) drawLosses(viewport, 0.18, 0, viewport.height);
  row.draw(viewport);
}

const axisRow = {
  draw(viewport) {
    const { step, times } = computeTicks(viewport);
    viewport.context.fillStyle = getThemeColor("muted");
    for (const time of times) {
      const text = time ? formatTime(time, step) : "0";
      if (convertTimeToX(viewport, time) + 5 + viewport.context.measureText(text).width < viewport.width)
        viewport.context.fillText(text, convertTimeToX(viewport, time) + 5, 14);
    }
  },
};

function drawTimeline() {
  rowsByCanvas.forEach(drawRow);
  const binWidth =
    2 ** Math.max(summary.shift, summary.streams[0]?.shift ?? 0, summary.classes[0]?.shift ?? 0);
  const binNote = binWidth > 1 ? `, in bins of up to ${formatDuration(binWidth)}` : "";
  const isZoomed = summary.has_clock && view.end - view.begin < fullRange.end - fullRange.begin;
  getElement("view").textContent =
    `Showing ${formatDuration(view.end - view.begin)}${binNote}. Each row is scaled to its own peak.` +
    (isZoomed ? " To select this range:" : "");
  getElement("range").textContent = isZoomed
    ? `--begin=${formatAbsoluteTime(view.begin)} --end=${formatAbsoluteTime(view.end)}`
    : "";
}

function setView(begin, duration) {
  duration = Math.min(Math.max(duration, MIN_VIEW_DURATION), fullRange.end - fullRange.begin);
  view.begin = Math.round(Math.min(Math.max(begin, fullRange.begin), fullRange.end - duration));
  view.end = view.begin + Math.round(duration);
  drawTimeline();
}

const getTimeAt = (fraction) => view.begin + fraction * (view.end - view.begin);
const panView = (fraction) => setView(getTimeAt(fraction), view.end - view.begin);

function zoomView(factor, fraction = 0.5) {
  const duration = Math.max((view.end - view.begin) * factor, MIN_VIEW_DURATION);
  setView(getTimeAt(fraction) - fraction * duration, duration);
}

function getPointerFraction(event) {
  const box = axisCanvas.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
}

function createRowElement(row, className = "") {
  const canvas = createElement("canvas", { role: "img", ariaLabel: row.name });
  rowsByCanvas.set(canvas, row);
  const label = createElement("span", { className: "label", title: row.name }, row.name);
  return createElement("div", { className: `row ${className}` }, label, canvas);
}

function createGroupElement(id, title, items, createRow) {
  const moreButton = createElement("button", { className: "more" });
  const group = createElement(
    "details",
    { id, open: true, hidden: !items.length, ontoggle: drawTimeline },
    createElement("summary", {}, title),
    moreButton,
  );
  let shownCount = 0;
  function appendRows(count) {
    for (const end = Math.min(shownCount + count, items.length); shownCount < end; shownCount++)
      moreButton.before(createRowElement(createRow(items[shownCount], shownCount)));
    moreButton.hidden = shownCount === items.length;
    moreButton.textContent = `Show more (${formatInteger(items.length - shownCount)} left)`;
  }
  moreButton.onclick = () => {
    appendRows(ROW_COUNT_INCREMENT);
    drawTimeline();
  };
  appendRows(INITIAL_ROW_COUNT);
  return group;
}

function showTooltip(event) {
  const row = rowsByCanvas.get(event.target);
  const tooltip = getElement("tooltip");
  tooltip.hidden = !row?.getTooltip;
  if (tooltip.hidden) return;
  const viewport = getViewport(event.target);
  const fraction = getPointerFraction(event);
  const time = formatTime(getTimeAt(fraction), (view.end - view.begin) / viewport.width);
  tooltip.textContent = `${row.name}\n${row.getTooltip(viewport, fraction * viewport.width)}\nat ${time}`;
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 24)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function handlePointerDown(downEvent) {
  if (downEvent.button || !rowsByCanvas.has(downEvent.target)) return;
  const selection = getElement("selection");
  const canvas = downEvent.target;
  const getDragRange = (event) =>
    [getPointerFraction(downEvent), getPointerFraction(event)].sort((a, b) => a - b);
  const endDrag = () => {
    selection.hidden = true;
    canvas.onpointermove = canvas.onpointerup = null;
  };
  canvas.setPointerCapture(downEvent.pointerId);
  canvas.onpointercancel = endDrag;
  canvas.onpointermove = (event) => {
    const [from, to] = getDragRange(event);
    selection.hidden = false;
    selection.style.left = `${canvas.offsetLeft + from * canvas.clientWidth}px`;
    selection.style.width = `${(to - from) * canvas.clientWidth}px`;
  };
  canvas.onpointerup = (event) => {
    const [from, to] = getDragRange(event);
    endDrag();
    if ((to - from) * canvas.clientWidth > 4) setView(getTimeAt(from), getTimeAt(to) - getTimeAt(from));
  };
}

// A vertical wheel event without modifiers keeps its default action, which scrolls the page.
function handleWheel(event) {
  const isHorizontal = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (event.ctrlKey || event.metaKey) zoomView(2 ** (event.deltaY / 150), getPointerFraction(event));
  else if (isHorizontal) panView((event.deltaX || event.deltaY) / axisCanvas.clientWidth);
  else return;
  event.preventDefault();
}

function initializeTimeline() {
  const resetView = () => setView(fullRange.begin, Infinity);
  const createStreamRow = (stream) => createCountRow(formatRelativePath(stream.path), stream, "stream");
  const createClassRow = (item, index) =>
    createCountRow(escapeControls(item.name), item, getPaletteColor(index));
  rowsByCanvas.set(axisCanvas, axisRow);
  getElement("axis-label").textContent = summary.has_clock
    ? "From the first event"
    : "Event number (no clock)";
  getElement("groups").append(
    createRowElement({ ...createCountRow("All events", summary, "accent"), showsLosses: true }, "tall"),
    lossIntervals.length ? createRowElement(lossRow, "losses") : "",
    createGroupElement("cpu-rows", "CPUs", summary.cpus, createCpuRow),
    createGroupElement(
      "stream-rows",
      "Streams",
      summary.streams.filter((stream) => stream.events),
      createStreamRow,
    ),
    createGroupElement("class-rows", "Classes", summary.classes, createClassRow),
  );
  Object.assign(getElement("plot"), {
    onpointerdown: handlePointerDown,
    onpointermove: showTooltip,
    onpointerleave: showTooltip,
    ondblclick: (event) => rowsByCanvas.has(event.target) && resetView(),
  });
  getElement("plot").addEventListener("wheel", handleWheel, { passive: false });
  getElement("earlier").onclick = () => panView(-0.25);
  getElement("later").onclick = () => panView(0.25);
  getElement("zoom-in").onclick = () => zoomView(0.5);
  getElement("zoom-out").onclick = () => zoomView(2);
  getElement("reset").onclick = resetView;
  new ResizeObserver(drawTimeline).observe(axisCanvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
  drawTimeline();
}
