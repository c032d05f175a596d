// Makes the maps of a report explorable: zoom, pan, search and tooltips.
// A panel shows its static SVG in the initial view, and a canvas in any other. Page units are millimetres.
// The user's text reaches the page only through textContent and fillText.

const ZOOM_STEP = 1.6;
const MAX_MM_PER_KM = 1500;
const PAN_STEP_MM = 20;
const PICK_TOLERANCE_MM = 2;
const DRAG_THRESHOLD_PX = 4;
const FOOTER_HEIGHT_MM = 10;
const KEY_COLUMN_MM = 22;
const MAX_LABEL_COUNT = 70;
const MAX_LABEL_CANDIDATES = 300;
const MAX_LABEL_LENGTH = 32;
const MAX_SUGGESTIONS = 8;
const TEXT_COLOR = "#22272b";
const MUTED_COLOR = "#5b656e";
const BACKGROUND_COLOR = "#f5f6f7";
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const PAN_DIRECTIONS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const USAGE = "Point at a marker for its details. Click the map, then scroll to zoom and drag to pan.";
const KEYBOARD_USAGE = "Map. Plus and minus zoom, the arrow keys pan, N and P step through the markers, 0 resets.";

function createElement(tag, properties = {}, attributes = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

function intersects(a, b) {
  return a.left < b.right && a.right > b.left && a.top < b.bottom && a.bottom > b.top;
}

// Each character encodes one value, counted from "("; "!" is a missing value.
function createProfileChart(encodedSeries, levelCount) {
  const chart = document.createElementNS(SVG_NAMESPACE, "svg");
  chart.setAttribute("viewBox", "0 0 160 48");
  encodedSeries.forEach((series, seriesIndex) => {
    const line = document.createElementNS(SVG_NAMESPACE, "polyline");
    const vertices = [...series].flatMap((character, index) => {
      const level = character.charCodeAt(0) - "(".charCodeAt(0);
      const x = 1 + (158 * index) / Math.max(series.length - 1, 1);
      return level < 0 ? [] : [x, 47 - (45 * level) / levelCount];
    });
    line.setAttribute("points", vertices.join(" "));
    line.classList.toggle("dashed", seriesIndex === 1);
    chart.append(line);
  });
  return chart;
}

class MapPanel {
  constructor(element, data) {
    const [x, y, scale, width, height, markerMm] = JSON.parse(element.dataset.view);
    Object.assign(this, { element, data, width, height });
    this.initialView = { x, y, scale };
    this.initialMarkerMm = markerMm;
    this.view = this.initialView;
    this.selectedIndex = -1;
    this.hoveredIndex = -1;
    this.tooltipIndex = -1;
    this.isRenderPending = false;
    this.canvas = createElement("canvas", { hidden: true });
    this.ring = createElement("div", { className: "map-ring", hidden: true });
    this.tooltip = createElement("div", { className: "map-tooltip" }, { role: "status" });
    element.append(this.canvas, this.ring, this.tooltip, this.createButtons());
    element.tabIndex = 0;
    element.setAttribute("role", "application");
    element.setAttribute("aria-label", KEYBOARD_USAGE);
    element.addEventListener("keydown", (event) => this.handleKey(event));
    this.addPointerListeners();
    new ResizeObserver(() => this.requestRender()).observe(element);
  }

  get pixelsPerMm() {
    return this.element.clientWidth / this.width;
  }

  get markerMm() {
    return clamp(this.data.groundKm * this.view.scale, this.initialMarkerMm, this.data.maxMarkerMm);
  }

  getMarker(index) {
    const { data, view } = this;
    const markerMm = view === this.initialView ? this.initialMarkerMm : this.markerMm;
    return {
      x: (data.x[index] - view.x) * view.scale + this.width / 2,
      y: (view.y - data.y[index]) * view.scale + this.height / 2,
      radius: (data.diameter[index] * markerMm) / 2,
    };
  }

  isVisible({ x, y }, margin = 0) {
    return x >= -margin && x <= this.width + margin && y >= -margin && y <= this.height + margin;
  }

  getPointerPosition(event) {
    const bounds = this.element.getBoundingClientRect();
    return {
      x: (event.clientX - bounds.left) / this.pixelsPerMm,
      y: (event.clientY - bounds.top) / this.pixelsPerMm,
    };
  }

  // Returns the topmost marker under the position, or else the nearest within the tolerance, or else -1.
  findMarker(position) {
    let nearestIndex = -1;
    let nearestGap = PICK_TOLERANCE_MM;
    for (let index = this.data.x.length - 1; index >= 0 && nearestGap > 0; index--) {
      const marker = this.getMarker(index);
      const gap = Math.hypot(marker.x - position.x, marker.y - position.y) - marker.radius;
      if (gap < nearestGap && this.isVisible(marker)) {
        nearestIndex = index;
        nearestGap = gap;
      }
    }
    return nearestIndex;
  }

  setView(view) {
    this.view = view;
    this.hoveredIndex = -1;
    this.requestRender();
  }

  zoomBy(factor, anchor = { x: this.width / 2, y: this.height / 2 }) {
    const { view } = this;
    const scale = Math.min(view.scale * factor, MAX_MM_PER_KM);
    if (scale <= this.initialView.scale * 1.001) {
      this.setView(this.initialView);
      return;
    }
    const shift = 1 / view.scale - 1 / scale;
    this.setView({
      x: view.x + (anchor.x - this.width / 2) * shift,
      y: view.y - (anchor.y - this.height / 2) * shift,
      scale,
    });
  }

  panBy(deltaX, deltaY) {
    const { x, y, scale } = this.view;
    this.setView({ x: x - deltaX / scale, y: y + deltaY / scale, scale });
  }

  // Centres the marker, at a scale where the markers have their full size.
  revealMarker(index) {
    const { data } = this;
    const legibleScale = data.groundKm ? (1.5 * data.maxMarkerMm) / data.groundKm : 0;
    const scale = clamp(legibleScale, this.view.scale, MAX_MM_PER_KM);
    this.selectedIndex = index;
    this.setView({ x: data.x[index], y: data.y[index], scale });
  }

  selectAdjacentMarker(step) {
    const order = this.data.labelOrder.length ? this.data.labelOrder : [...this.data.x.keys()];
    const visible = order.filter((index) => this.isVisible(this.getMarker(index)));
    const position = visible.indexOf(this.selectedIndex);
    this.selectedIndex = visible.at(position < 0 ? Math.min(step, 0) : (position + step) % visible.length) ?? -1;
    this.hoveredIndex = -1;
    this.updateTooltip();
  }

  createButtons() {
    const container = createElement("div", { className: "map-buttons" });
    for (const [textContent, title, onclick] of [
      ["+", "Zoom in", () => this.zoomBy(ZOOM_STEP)],
      ["−", "Zoom out", () => this.zoomBy(1 / ZOOM_STEP)],
      ["↺", "Reset the view", () => this.setView(this.initialView)],
    ]) {
      container.append(createElement("button", { textContent, title, onclick }, { "aria-label": title }));
    }
    for (const type of ["pointerdown", "pointerup", "dblclick"]) {
      container.addEventListener(type, (event) => event.stopPropagation());
    }
    return container;
  }

  handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = PAN_DIRECTIONS[event.key];
    const key = event.key.toLowerCase();
    if (direction) this.panBy(direction[0] * PAN_STEP_MM, direction[1] * PAN_STEP_MM);
    else if (key === "+" || key === "=") this.zoomBy(ZOOM_STEP);
    else if (key === "-") this.zoomBy(1 / ZOOM_STEP);
    else if (key === "0") this.setView(this.initialView);
    else if (key === "n" || key === "p") this.selectAdjacentMarker(key === "n" ? 1 : -1);
    else if (key === "escape") {
      this.selectedIndex = -1;
      this.setView(this.view);
    } else return;
    event.preventDefault();
  }

  addPointerListeners() {
    const { element } = this;
    let drag = null;
    element.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      drag = { position: this.getPointerPosition(event), hasMoved: false };
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      if (!event.isPrimary) return;
      const position = this.getPointerPosition(event);
      if (!drag) {
        this.hoveredIndex = this.findMarker(position);
        this.updateTooltip();
        return;
      }
      const deltaX = position.x - drag.position.x;
      const deltaY = position.y - drag.position.y;
      if (drag.hasMoved || Math.hypot(deltaX, deltaY) * this.pixelsPerMm > DRAG_THRESHOLD_PX) {
        drag = { position, hasMoved: true };
        this.panBy(deltaX, deltaY);
      }
    });
    element.addEventListener("pointerup", (event) => {
      if (drag && !drag.hasMoved) this.selectedIndex = this.findMarker(this.getPointerPosition(event));
      drag = null;
      this.updateTooltip();
    });
    element.addEventListener("pointercancel", () => (drag = null));
    element.addEventListener("pointerleave", () => {
      this.hoveredIndex = -1;
      this.updateTooltip();
    });
    element.addEventListener("dblclick", (event) => this.zoomBy(ZOOM_STEP, this.getPointerPosition(event)));
    const handleWheel = (event) => {
      // Until the map has the focus, the wheel scrolls the page. A touchpad's pinch sets ctrlKey.
      if (!event.ctrlKey && !element.contains(document.activeElement)) return;
      event.preventDefault();
      const steps = clamp(event.deltaY / (event.deltaMode ? 3 : 100), -1, 1);
      this.zoomBy(ZOOM_STEP ** -steps, this.getPointerPosition(event));
    };
    element.addEventListener("wheel", handleWheel, { passive: false });
  }

  updateTooltip() {
    const index = this.hoveredIndex >= 0 ? this.hoveredIndex : this.selectedIndex;
    const marker = index >= 0 && this.getMarker(index);
    this.ring.hidden = !marker || !this.isVisible(marker);
    const tooltipIndex = this.ring.hidden ? -1 : index;
    if (tooltipIndex !== this.tooltipIndex) {
      this.tooltip.replaceChildren(...(tooltipIndex < 0 ? [] : this.createTooltipContent(index)));
      this.tooltipIndex = tooltipIndex;
    }
    if (tooltipIndex < 0) return;
    const { pixelsPerMm, tooltip } = this;
    const x = marker.x * pixelsPerMm;
    const y = marker.y * pixelsPerMm;
    const diameter = 2 * marker.radius * pixelsPerMm + 6;
    Object.assign(this.ring.style, { left: x + "px", top: y + "px", width: diameter + "px", height: diameter + "px" });
    const offset = diameter / 2 + 10;
    const fitsRight = x + offset + tooltip.offsetWidth <= this.element.clientWidth;
    const maxTop = this.element.clientHeight - tooltip.offsetHeight;
    tooltip.style.left = Math.max(fitsRight ? x + offset : x - offset - tooltip.offsetWidth, 0) + "px";
    tooltip.style.top = Math.max(Math.min(y - 20, maxTop), 0) + "px";
  }

  createTooltipContent(index) {
    const { data } = this;
    const category = data.categories[data.category[index]];
    const swatch = createElement("i", { className: "swatch " + category.shape });
    swatch.style.background = category.color;
    const categoryLine = createElement("span");
    categoryLine.append(swatch, category.label.replace(/ \([\d,]+\)$/, "")); // without the legend's count
    const hasProfile = data.profile[index]?.length > 0;
    return [
      data.name[index] && createElement("b", { textContent: data.name[index], dir: "auto" }),
      categoryLine,
      data.sizeLabel && data.size[index] && createElement("span", { textContent: data.sizeLabel + ": " + data.size[index] }),
      data.note[index] && createElement("small", { textContent: data.note[index] }),
      hasProfile && createProfileChart(data.profile[index], data.profileLevels),
      hasProfile && createElement("small", { textContent: data.profileCaption }),
    ].filter(Boolean);
  }

  requestRender() {
    if (this.isRenderPending) return;
    this.isRenderPending = true;
    requestAnimationFrame(() => {
      this.isRenderPending = false;
      this.canvas.hidden = this.view === this.initialView;
      if (!this.canvas.hidden) this.render();
      this.updateTooltip();
    });
  }

  render() {
    const { canvas, data } = this;
    const resolution = this.pixelsPerMm * devicePixelRatio;
    canvas.width = Math.round(this.width * resolution); // this also resets the context
    canvas.height = Math.round((this.height + FOOTER_HEIGHT_MM) * resolution);
    const context = canvas.getContext("2d");
    context.scale(resolution, resolution);
    context.font = data.fontSizeMm + "px " + getComputedStyle(canvas).fontFamily;
    context.textBaseline = "middle";
    context.lineJoin = "round";
    context.fillStyle = BACKGROUND_COLOR;
    context.fillRect(0, 0, this.width, this.height);
    const markers = this.drawMarkers(context);
    this.drawLabels(context, markers);
    this.drawFooter(context);
  }

  // Returns the visible markers by index.
  drawMarkers(context) {
    const { data } = this;
    const markers = new Map();
    context.lineWidth = this.markerMm * 0.03;
    for (const index of data.x.keys()) {
      const marker = this.getMarker(index);
      if (!this.isVisible(marker, marker.radius)) continue;
      const { x, y, radius } = marker;
      const { color, shape } = data.categories[data.category[index]];
      markers.set(index, { x, y, radius, left: x - radius, right: x + radius, top: y - radius, bottom: y + radius });
      context.beginPath();
      if (shape in data.shapes) {
        for (const [deltaX, deltaY] of data.shapes[shape]) context.lineTo(x + deltaX * radius, y + deltaY * radius);
        context.closePath();
      } else {
        context.arc(x, y, radius, 0, 2 * Math.PI);
      }
      context.fillStyle = color;
      context.fill();
      context.strokeStyle = color === TEXT_COLOR ? "#fff" : TEXT_COLOR;
      if (shape !== "dot") context.stroke();
    }
    return markers;
  }

  // Labels the leading markers, each on the first side where it covers no marker and no earlier label.
  drawLabels(context, markers) {
    const { data } = this;
    const obstacles = [...markers.values()];
    const halfHeight = 0.6 * data.fontSizeMm;
    const candidates = data.labelOrder.filter((index) => markers.has(index)).slice(0, MAX_LABEL_CANDIDATES);
    Object.assign(context, { fillStyle: TEXT_COLOR, strokeStyle: BACKGROUND_COLOR, lineWidth: 0.8 });
    for (const index of candidates) {
      if (obstacles.length - markers.size >= MAX_LABEL_COUNT) break;
      const { x, y, radius } = markers.get(index);
      const characters = [...data.name[index]];
      const isLong = characters.length > MAX_LABEL_LENGTH;
      const text = isLong ? characters.slice(0, MAX_LABEL_LENGTH - 1).join("") + "…" : data.name[index];
      const width = context.measureText(text).width;
      const gap = radius + 0.8;
      const box = [
        [x + gap, y],
        [x - gap - width, y],
        [x - width / 2, y - gap - halfHeight],
        [x - width / 2, y + gap + halfHeight],
      ]
        .map(([left, middle]) => ({ left, right: left + width, top: middle - halfHeight, bottom: middle + halfHeight }))
        .filter(({ left, right, top, bottom }) => left > 0 && right < this.width && top > 0 && bottom < this.height)
        .find((candidate) => !obstacles.some((obstacle) => intersects(candidate, obstacle)));
      if (!box) continue;
      obstacles.push(box);
      context.strokeText(text, box.left, box.top + halfHeight);
      context.fillText(text, box.left, box.top + halfHeight);
    }
  }

  // Draws the scale bar and the key for marker size.
  drawFooter(context) {
    const { data, view } = this;
    context.clearRect(0, this.height, this.width, FOOTER_HEIGHT_MM);
    context.translate(0, this.height + FOOTER_HEIGHT_MM / 2);
    Object.assign(context, { fillStyle: MUTED_COLOR, strokeStyle: MUTED_COLOR, lineWidth: 0.22 });
    const maxKm = this.width / 5 / view.scale;
    const power = 10 ** Math.floor(Math.log10(maxKm));
    const lengthKm = power * ([5, 2].find((step) => step * power <= maxKm) ?? 1);
    context.stroke(new Path2D("M.2 -1v1.5h" + lengthKm * view.scale + "v-1.5"));
    context.fillText(Number(lengthKm.toPrecision(1)) + " km", lengthKm * view.scale + 2, 0);
    const keyLeft = this.width - KEY_COLUMN_MM * data.sizeKey.length;
    data.sizeKey.forEach(([text, diameter], column) => {
      const x = keyLeft + KEY_COLUMN_MM * column + 4;
      const radius = (diameter * this.markerMm) / 2;
      context.beginPath();
      context.arc(x, 0, radius, 0, 2 * Math.PI);
      context.stroke();
      context.fillText(text, x + radius + 1, 0);
    });
    context.textAlign = "right";
    if (data.sizeKey.length) context.fillText(data.sizeLabel, keyLeft - 1, 0);
  }
}

// Ignores case, accents, spaces and punctuation.
function normalizeName(name) {
  return name.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f\p{P}\s]/gu, "");
}

// Returns the indices of the best matches: exact, then by prefix, then by substring, each in label order.
function searchNames(query, data, normalizedNames) {
  const key = normalizeName(query);
  if (!key) return [];
  const getRank = (index) => (normalizedNames[index] === key ? 0 : normalizedNames[index].startsWith(key) ? 1 : 2);
  const matches = data.labelOrder.filter((index) => normalizedNames[index].includes(key));
  return matches.sort((a, b) => getRank(a) - getRank(b)).slice(0, MAX_SUGGESTIONS);
}

function createSearchBox(panel, listId, statusLine) {
  const { data } = panel;
  const list = createElement("ul", { id: listId, hidden: true }, { role: "listbox" });
  const input = createElement(
    "input",
    { type: "search", placeholder: "Find a station", autocomplete: "off" },
    { role: "combobox", "aria-label": "Find a station", "aria-controls": listId, "aria-expanded": false },
  );
  let normalizedNames = null;
  let matches = [];
  let activePosition = 0;

  function showMatches(indices, position = 0) {
    matches = indices;
    activePosition = position;
    const options = matches.map((index, optionPosition) =>
      createElement(
        "li",
        { id: listId + "-" + optionPosition, textContent: data.name[index], onclick: () => acceptMatch(index) },
        { role: "option", "aria-selected": optionPosition === position },
      ),
    );
    list.replaceChildren(...options);
    list.hidden = !matches.length;
    input.setAttribute("aria-expanded", !list.hidden);
    input.setAttribute("aria-activedescendant", options[position]?.id ?? "");
  }

  function acceptMatch(index) {
    input.value = data.name[index];
    showMatches([]);
    panel.revealMarker(index);
  }

  input.addEventListener("input", () => {
    normalizedNames ??= data.name.map(normalizeName);
    showMatches(searchNames(input.value, data, normalizedNames));
    statusLine.textContent = input.value.trim() && !matches.length ? "No station on the map has that name." : USAGE;
  });
  input.addEventListener("keydown", (event) => {
    if (!matches.length || event.isComposing) return;
    if (event.key === "Enter") acceptMatch(matches[activePosition]);
    else if (event.key === "ArrowDown") showMatches(matches, (activePosition + 1) % matches.length);
    else if (event.key === "ArrowUp") showMatches(matches, (activePosition + matches.length - 1) % matches.length);
    else if (event.key === "Escape") showMatches([]);
    else return;
    event.preventDefault();
  });
  input.addEventListener("blur", () => showMatches([]));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // a blur would close the list before the click
  return [input, list];
}

document.querySelectorAll("figure.map").forEach((figure, figureIndex) => {
  const data = JSON.parse(figure.querySelector("script").textContent);
  const [overview] = [...figure.querySelectorAll(".map-panel")].map((element) => new MapPanel(element, data));
  const toolbar = createElement("div", { className: "map-search" });
  const statusLine = createElement("small", { textContent: USAGE }, { "aria-live": "polite" });
  if (data.name.length) toolbar.append(...createSearchBox(overview, "map-matches-" + figureIndex, statusLine));
  toolbar.append(statusLine);
  overview.element.before(toolbar);
});
