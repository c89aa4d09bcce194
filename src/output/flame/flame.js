// Zoom and search for the flame graph. Names are only read from the document, and never parsed.
"use strict";

// In order of depth, so the first is the root. `begin` and `end` are offsets in nanoseconds.
const frames = [...document.getElementById("frames").children].map((element) => ({
  element,
  name: element.querySelector("text").textContent.toLowerCase(),
  y: Number(element.getAttribute("y")),
  begin: Number(element.dataset.offset),
  end: Number(element.dataset.offset) + Number(element.dataset.duration),
}));

function zoomToFrame(target) {
  const scale = 100 / (target.end - target.begin);
  for (const { element, y, begin, end } of frames) {
    const left = Math.max(begin, target.begin);
    const right = Math.min(end, target.end);
    element.classList.toggle("hidden", left >= right);
    element.classList.toggle("ancestor", y > target.y);
    if (left >= right) continue;
    element.setAttribute("x", `${(left - target.begin) * scale}%`);
    element.setAttribute("width", `${(right - left) * scale}%`);
  }
}

// Highlights the frames whose names contain `query`. Nested matches count once in the share.
function searchFrames(query) {
  const matches = [];
  for (const frame of frames) {
    const isMatch = query !== "" && frame !== frames[0] && frame.name.includes(query.toLowerCase());
    frame.element.classList.toggle("match", isMatch);
    if (isMatch) matches.push(frame);
  }
  let duration = 0;
  let previousEnd = 0;
  for (const { begin, end } of matches.sort((a, b) => a.begin - b.begin)) {
    duration += Math.max(0, end - Math.max(begin, previousEnd));
    previousEnd = Math.max(previousEnd, end);
  }
  const share = ((100 * duration) / frames[0].end).toFixed(2);
  document.getElementById("matched").textContent = query ? `Matched: ${share}%` : "";
}

function appendHtmlElement(parent, tagName, properties) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tagName);
  return parent.appendChild(Object.assign(element, properties));
}

// The script creates the controls, so that they are absent where it cannot run, as in an <img>.
function addControls() {
  const root = document.documentElement;
  const container = root.appendChild(document.createElementNS(root.namespaceURI, "foreignObject"));
  for (const [name, value] of Object.entries({ x: "1%", y: 32, width: "98%", height: 28 })) {
    container.setAttribute(name, value);
  }
  const controls = appendHtmlElement(container, "div", { id: "controls" });
  const reset = appendHtmlElement(controls, "button", { id: "reset", textContent: "Reset" });
  const search = appendHtmlElement(controls, "input", {
    id: "search",
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
  });
  appendHtmlElement(controls, "span", { id: "matched" });
  const resetView = () => {
    search.value = "";
    searchFrames("");
    zoomToFrame(frames[0]);
  };
  reset.addEventListener("click", resetView);
  search.addEventListener("input", () => searchFrames(search.value));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") resetView();
  });
  for (const frame of frames) frame.element.addEventListener("click", () => zoomToFrame(frame));
}

if (frames.length) addControls();
