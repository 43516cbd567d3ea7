const byId = id => document.getElementById(id);

/** Text as a search compares it: whatever its case, and however its accents are composed or left out. */
const searchable = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** An image that is ready to be drawn. */
async function loadImage(address, alt = "") {
  const image = Object.assign(new Image(), {src: address, alt});
  await image.decode();
  return image;
}

/** Call `commands[key]` when that key is pressed outside a text field. Shift is written "Shift+ArrowLeft". */
function onKeys(commands, isActive = () => true) {
  addEventListener("keydown", event => {
    const isTyping = event.target.matches("input[type=search], select");
    if (isTyping || event.altKey || !isActive()) return;
    const isCharacter = event.key.length === 1, hasControl = event.ctrlKey || event.metaKey;
    const prefix = (hasControl ? "Control+" : "") + (event.shiftKey && (hasControl || !isCharacter) ? "Shift+" : "");
    const command = commands[prefix + (isCharacter ? event.key.toLowerCase() : event.key)];
    if (command) {
      event.preventDefault();
      command(event);
    }
  });
}

/** A photo under its masks, with zoom and pan. */
class Viewer {
  static MAX_SCALE = 40;
  static ZOOM_STEP = 1.5;
  static PAN_STEP = 80;

  stage = byId("stage");
  /** If set, one pointer works with this instead of panning: from its first point to {move(point), end(), cancel()}. */
  tool = null;
  #size = [1, 1];
  #place = {x: 0, y: 0, scale: 1};
  #isFitted = true;
  #view = "changes";
  #hasOverlay = true;
  #pointers = new Map();
  #working = null;
  #hasPen = false;

  constructor(isActive) {
    const views = {};
    for (const button of document.querySelectorAll("[data-view]")) {
      button.onclick = views[button.ariaKeyShortcuts] = () => this.setView(button.dataset.view);
    }
    const toggleOverlay = () => this.setView(this.#view, !this.#hasOverlay);
    const zoom = factor => () => this.#zoom(factor, [this.stage.clientWidth / 2, this.stage.clientHeight / 2]);
    const pan = (x, y) => () => this.#pan(x * Viewer.PAN_STEP, y * Viewer.PAN_STEP);
    const [zoomIn, zoomOut, fit] = [zoom(Viewer.ZOOM_STEP), zoom(1 / Viewer.ZOOM_STEP), () => this.fit()];
    byId("overlay").onclick = toggleOverlay;
    byId("zoom-in").onclick = zoomIn;
    byId("zoom-out").onclick = zoomOut;
    byId("fit").onclick = fit;
    onKeys({
      ...views, o: toggleOverlay, "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit,
      "Shift+ArrowLeft": pan(1, 0), "Shift+ArrowRight": pan(-1, 0),
      "Shift+ArrowUp": pan(0, 1), "Shift+ArrowDown": pan(0, -1),
    }, isActive);

    this.stage.addEventListener("wheel", event => {
      event.preventDefault();
      this.#zoom(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), this.#onStage(event));
    }, {passive: false});
    this.stage.onpointerdown = event => this.#press(event);
    this.stage.onpointermove = event => this.#move(event);
    this.stage.onpointerup = this.stage.onpointercancel = event => this.#release(event);
    this.stage.oncontextmenu = event => event.preventDefault();
    new ResizeObserver(() => this.#isFitted && !this.#working && this.fit()).observe(this.stage);
    this.setView(this.#view);
  }

  get scale() { return this.#place.scale; }
  get view() { return this.#view; }
  get showsMask() { return this.#hasOverlay && this.#view !== "before"; }

  showPhoto(image, width, height) {
    delete this.stage.dataset.notice;
    this.#size = [width, height];
    byId("photo-layer").replaceChildren(image);
    this.stage.style.setProperty("--width", `${width}px`);
    this.stage.style.setProperty("--height", `${height}px`);
    this.fit();
  }

  showMasks(image) { byId("mask-layer").replaceChildren(image); }

  /** Show a notice in place of the photo. */
  clear(notice = "") {
    this.stage.dataset.notice = notice;
    for (const layer of ["photo-layer", "mask-layer", "ink"]) byId(layer).replaceChildren();
  }

  setView(view, hasOverlay = true) {
    [this.#view, this.#hasOverlay] = [view, hasOverlay];
    byId("tint").style.filter = `url(#tint-${view})`;
    byId("tint").hidden = !hasOverlay;
    byId("overlay").ariaPressed = hasOverlay;
    for (const button of document.querySelectorAll("[data-view]")) button.ariaPressed = button.dataset.view === view;
  }

  fit() {
    const [width, height] = this.#size, scale = this.#fittingScale();
    this.#put((this.stage.clientWidth - scale * width) / 2, (this.stage.clientHeight - scale * height) / 2, scale);
    this.#isFitted = true;
  }

  #fittingScale() { return Math.min(this.stage.clientWidth / this.#size[0], this.stage.clientHeight / this.#size[1]); }

  #put(x, y, scale) {
    this.#place = {x, y, scale};
    this.#isFitted = false;
    this.stage.style.setProperty("--placement", `translate(${x}px, ${y}px) scale(${scale})`);
    this.stage.classList.toggle("magnified", scale >= 4);
  }

  #pan(x, y) { this.#put(this.#place.x + x, this.#place.y + y, this.scale); }

  #zoom(factor, [x, y]) {
    const scale = Math.max(Math.min(this.scale * factor, Viewer.MAX_SCALE), this.#fittingScale() / 2);
    const change = scale / this.scale;
    this.#put(x + (this.#place.x - x) * change, y + (this.#place.y - y) * change, scale);
  }

  #onStage(event) {
    const box = this.stage.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #onPhoto(event) {
    const [x, y] = this.#onStage(event);
    return [(x - this.#place.x) / this.scale, (y - this.#place.y) / this.scale];
  }

  /** End the tool's work now, as if its pointer had been lifted. */
  finishWork() {
    const working = this.#working;
    this.#working = null;
    this.#pointers.clear();
    working?.end();
  }

  /** A hand rests on the screen before and while its pen draws. So the pen prevails, and once one is seen, fingers only move the photo. */
  #press(event) {
    const isPen = event.pointerType === "pen", isFinger = event.pointerType === "touch";
    if (isFinger && [...this.#pointers.values()].some(pointer => pointer.isPen)) return;
    if (isPen) this.#pointers.clear();
    this.stage.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, {isPen, place: this.#onStage(event)});
    this.#hasPen ||= isPen;
    this.#abandon();  // A second finger means a pinch.
    if (this.tool && this.#pointers.size === 1 && event.button === 0 && !(isFinger && this.#hasPen)) {
      this.#working = this.tool(this.#onPhoto(event));
      if (!this.#working) this.#pointers.clear();
    }
  }

  #move(event) {
    const pointer = this.#pointers.get(event.pointerId);
    this.#hasPen ||= event.pointerType === "pen";
    if (!pointer) return;
    const from = pointer.place, to = pointer.place = this.#onStage(event);
    const other = [...this.#pointers.values()].find(each => each !== pointer)?.place;
    if (this.#working) {
      this.#working.move(this.#onPhoto(event));
    } else if (other) {
      const gap = point => Math.max(1, Math.hypot(point[0] - other[0], point[1] - other[1]));
      this.#zoom(gap(to) / gap(from), [(from[0] + other[0]) / 2, (from[1] + other[1]) / 2]);
      this.#pan((to[0] - from[0]) / 2, (to[1] - from[1]) / 2);
    } else {
      this.#pan(to[0] - from[0], to[1] - from[1]);
    }
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    if (event.type === "pointercancel") this.#abandon();
    if (this.#working) this.finishWork();
  }

  #abandon() {
    this.#working?.cancel();
    this.#working = null;
  }
}
