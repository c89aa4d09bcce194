// The heading, the key figures and the tables; and the entry point.

// Includes the items that were truncated from the summary's list.
const getTotalCount = (list) => summary[list].length + (summary[`more_${list}`] ?? 0);
const makeNullableFormatter = (format) => (value) => (value === null ? "–" : format(value));

function showTruncationNote(section, count, noun, command) {
  if (count)
    getElement(section).append(
      createElement(
        "p",
        { className: "note" },
        `Left out: ${formatQuantity(count, noun)}. `,
        createElement("code", {}, command),
        " lists them all.",
      ),
    );
}

function showHeading() {
  const firstEnvironment = summary.traces[0].environment;
  const isSingleTrace = getTotalCount("traces") === 1;
  document.title = getElement("title").textContent = escapeControls(summary.title);
  getElement("subtitle").textContent = [
    summary.date && `${summary.date} UTC`,
    ...(isSingleTrace
      ? [firstEnvironment.hostname, firstEnvironment.tracer_name]
      : [formatQuantity(getTotalCount("traces"), "trace")]),
    isSingleTrace && `CTF ${summary.traces[0].version}`,
  ]
    .filter(Boolean)
    .map(escapeControls)
    .join(" · ");
}

function showFigures() {
  const appendFigure = (name, value, detail, className = "") =>
    getElement("figures").append(
      createElement(
        "div",
        {},
        createElement("dt", {}, name),
        createElement("dd", { className }, value, createElement("small", {}, detail)),
      ),
    );
  const classCount = getTotalCount("classes");
  appendFigure(
    "Events",
    formatInteger(summary.events),
    `of ${formatInteger(classCount)} ${classCount === 1 ? "class" : "classes"}`,
  );
  if (summary.has_clock && summary.end !== null)
    appendFigure(
      "Duration",
      formatTime(summary.end),
      summary.rate ? `${formatRate(summary.rate)} events a second` : "",
    );
  appendFigure(
    "Size of events",
    formatSize(summary.bytes),
    `in ${formatQuantity(summary.packets, "packet")}`,
  );
  appendFigure(
    "Streams",
    formatInteger(getTotalCount("streams")),
    `in ${formatQuantity(getTotalCount("traces"), "trace")}`,
  );
  const kinds = LOSS_KINDS.filter((kind) => summary[kind.key].places);
  for (const kind of kinds) {
    const { count, places: occurrenceCount } = summary[kind.key];
    const name = `${kind.noun[0].toUpperCase()}${kind.noun.slice(1)}s ${kind.verb}`;
    appendFigure(
      name,
      count ? formatInteger(count) : "Some",
      `in ${formatQuantity(occurrenceCount, "place")}`,
      kind.style,
    );
  }
  if (!kinds.length) appendFigure("Losses", "None", "and no damage", "success");
}

// Appends a sortable table of `items` to `section`. A column has a `title`, the `key` of its value
// in an item, and `render(value, itemIndex)`, which returns text or elements. `sortColumnIndex` is
// optional. Returns a function that takes a predicate and hides the items that fail it.
function showTable(section, items, columns, sortColumnIndex) {
  const body = createElement("tbody");
  const getCellClass = (column) => (column.isText ? "" : "number");
  const rows = items.map((item, index) => ({
    item,
    tableRow: createElement(
      "tr",
      {},
      ...columns.map((column) =>
        createElement(
          "td",
          { className: getCellClass(column) },
          ...[column.render(item[column.key], index)].flat(),
        ),
      ),
    ),
  }));
  const headings = columns.map((column, index) =>
    createElement(
      "th",
      { className: getCellClass(column), onclick: () => sortRows(index) },
      createElement("button", {}, column.title),
    ),
  );

  function sortRows(index) {
    const { key, isText } = columns[index];
    const previousOrder = headings[index].ariaSort;
    const isAscending = previousOrder ? previousOrder === "descending" : isText;
    const compareValues = isText ? (a, b) => a.localeCompare(b, "en", { numeric: true }) : (a, b) => a - b;
    for (const heading of headings) heading.ariaSort = null;
    headings[index].ariaSort = isAscending ? "ascending" : "descending";
    rows.sort((a, b) => (isAscending ? 1 : -1) * compareValues(a.item[key], b.item[key]));
    body.append(...rows.map((row) => row.tableRow));
  }

  body.append(...rows.map((row) => row.tableRow));
  if (sortColumnIndex !== undefined) sortRows(sortColumnIndex);
  getElement(section).hidden = !items.length;
  getElement(section).append(
    createElement(
      "div",
      { className: "scroll" },
      createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...headings)), body),
    ),
  );
  return (isVisible) => rows.forEach((row) => (row.tableRow.hidden = !isVisible(row.item)));
}

const createTimeColumn = (title, key) => ({
  title,
  key,
  render: makeNullableFormatter((time) => formatTime(time, (fullRange.end - fullRange.begin) / 1e5)),
});

function createCountColumns(getColor) {
  const getShare = (events) => events / Math.max(summary.events, 1);
  const renderShare = (events, index) => [
    createColorBox("share", getColor(index), `${140 * getShare(events)}px`),
    formatPercent(getShare(events)),
  ];
  return [
    { title: "Events", key: "events", render: formatInteger },
    { title: "Share", key: "events", render: renderShare },
    { title: "Bytes", key: "bytes", render: formatSize },
    { title: "Events/s", key: "rate", render: makeNullableFormatter(formatRate) },
    createTimeColumn("First", "begin"),
    createTimeColumn("Last", "end"),
  ];
}

function showClasses() {
  const renderName = (text, index) => [
    createColorBox("swatch", getPaletteColor(index)),
    escapeControls(text),
  ];
  const columns = [
    { title: "Name", key: "name", isText: true, render: renderName },
    ...createCountColumns(getPaletteColor),
  ];
  const filterRows = showTable("classes", summary.classes, columns, 1);
  getElement("filter").oninput = ({ target }) =>
    filterRows((item) => item.name.toLowerCase().includes(target.value.toLowerCase()));
  showTruncationNote("classes", summary.more_classes, "rarer name", "ctfkit stats");
}

function showStreams() {
  showTable("streams", summary.streams, [
    { title: "File", key: "path", isText: true, render: formatRelativePath },
    { title: "Packets", key: "packets", render: formatInteger },
    ...createCountColumns(() => "var(--stream)"),
  ]);
  showTruncationNote("streams", summary.more_streams, "stream", "ctfkit stats --json");
}

function showLosses() {
  const renderMessage = (text, index) =>
    createElement(
      "span",
      { className: summary.losses[index].kind === "damage" ? "damage" : "loss" },
      escapeControls(text),
    );
  showTable("losses", summary.losses, [
    { title: "What", key: "message", isText: true, render: renderMessage },
    { title: "File", key: "path", isText: true, render: formatRelativePath },
    {
      title: "Byte",
      key: "offset",
      render: (offset) => makeNullableFormatter(formatInteger)(offset ?? null),
    },
    createTimeColumn("From", "begin"),
    createTimeColumn("To", "end"),
  ]);
  const occurrenceCount = LOSS_KINDS.reduce((sum, kind) => sum + summary[kind.key].places, 0);
  showTruncationNote("losses", occurrenceCount - summary.losses.length, "place", "ctfkit check");
}

function showTraces() {
  const createTableRow = ([name, value]) =>
    createElement(
      "tr",
      {},
      createElement("td", {}, escapeControls(name)),
      createElement("td", {}, escapeControls(value)),
    );
  const formatClockEntry = (clock) => [
    `clock ${clock.name}`,
    `${formatInteger(clock.frequency)} Hz${clock.unix_epoch ? ", from the Unix epoch" : ""}`,
  ];
  for (const { path, version, clocks, environment } of summary.traces)
    getElement("traces").append(
      createElement(
        "details",
        { open: summary.traces.length === 1 },
        createElement(
          "summary",
          {},
          `${escapeControls(path)} (${version ? `CTF ${version}` : "bad metadata"})`,
        ),
        createElement(
          "table",
          {},
          ...[...clocks.map(formatClockEntry), ...Object.entries(environment)].map(createTableRow),
        ),
      ),
    );
  showTruncationNote("traces", summary.more_traces, "trace", "ctfkit stats --json");
  showTruncationNote("traces", summary.more_details, "detail", "ctfkit stats --json");
}

showHeading();
showFigures();
showClasses();
showLosses();
showStreams();
showTraces();
getElement("timeline").hidden = summary.end === null;
if (summary.end !== null) initializeTimeline();
