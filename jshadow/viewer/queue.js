/** The list of photos, most doubtful first. Only the rows in sight exist, so its length costs nothing. */
class Queue {
  static FILTERS = {all: () => true, changed: photo => photo.doubt > 0, flagged: photo => photo.cause};

  /** The photo in view: {number, file, doubt, cause, verdict}. */
  current = null;
  #photos = [];
  #ranked = [];
  #shown = [];
  #list = byId("queue");

  constructor(open) {
    this.#list.onscroll = () => this.#draw();
    this.#list.onclick = ({target}) => target.closest("[role=option]") && open(this.#photos[target.closest("li").value]);
    byId("find").oninput = () => this.#select();
    byId("filter").onchange = () => this.#select();
    for (const field of [byId("find"), byId("filter")]) {
      field.onkeydown = ({key}) => {
        if (key === "Enter" && this.#shown.length) open(this.#shown[0]);
        if (key === "Enter" || key === "Escape") this.#list.focus();
      };
    }
    new ResizeObserver(() => this.#draw()).observe(this.#list);
  }

  get isRanking() { return this.#photos.some(photo => photo.doubt === null); }

  /** Take in the server's rows. Photos up to the one in view keep their places, so that none is passed unseen. */
  update(rows) {
    rows.forEach((row, number) => Object.assign(this.#photos[number] ??= {number, text: searchable(row.file)}, row));
    const passed = new Set(this.#ranked.slice(0, this.#ranked.indexOf(this.current) + 1));
    const rest = this.#photos.filter(photo => !passed.has(photo));
    this.#ranked = [...passed, ...rest.sort((a, b) => (b.doubt ?? -1) - (a.doubt ?? -1))];
    this.#select();
  }

  /** Where to begin: the photo of that name, or else the first that awaits a verdict. */
  find(file) {
    return this.#photos.find(photo => photo.file === file) ?? this.#ranked.find(photo => photo.verdict === "open") ?? this.#ranked[0];
  }

  /** The nearest photo after the one in view (or before it, by −1) that the search and the filter let through. */
  neighbour(by) {
    const shown = new Set(this.#shown), ranked = by > 0 ? this.#ranked : this.#ranked.toReversed();
    return ranked.slice(ranked.indexOf(this.current) + 1).find(photo => shown.has(photo));
  }

  /** The next photo that awaits a verdict, from the top again if need be. */
  nextOpen() {
    const place = this.#ranked.indexOf(this.current), shown = new Set(this.#shown);
    const others = [...this.#ranked.slice(place + 1), ...this.#ranked.slice(0, place)];
    return others.find(photo => photo.verdict === "open" && shown.has(photo));
  }

  setCurrent(photo) {
    this.current = photo;
    const top = this.#shown.indexOf(photo) * this.#rowHeight(), list = this.#list;
    if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + this.#rowHeight() - list.clientHeight));
    this.#draw();
  }

  setVerdict(photo, verdict) {
    photo.verdict = verdict;
    this.#select();
  }

  #rowHeight() { return 2 * parseFloat(getComputedStyle(document.documentElement).fontSize); }

  #select() {
    const wanted = searchable(byId("find").value.trim()), kind = byId("filter").value;
    const passes = Queue.FILTERS[kind] ?? (photo => photo.verdict === kind);
    this.#shown = this.#ranked.filter(photo => passes(photo) && photo.text.includes(wanted));
    const done = this.#photos.filter(photo => photo.verdict !== "open").length;
    Object.assign(byId("progress"), {max: this.#photos.length, value: done});
    byId("done").textContent = `${done} of ${this.#photos.length} reviewed${this.isRanking ? ", still ranking" : ""}`;
    this.#draw();
  }

  #draw() {
    const height = this.#rowHeight(), count = Math.ceil(this.#list.clientHeight / height) + 1;
    const first = Math.max(0, Math.min(Math.floor(this.#list.scrollTop / height), this.#shown.length - count));
    const photos = this.#shown.slice(first, first + count);
    const filler = (rows, textContent = "") => {
      const item = Object.assign(document.createElement("li"), {role: "presentation", textContent});
      item.style.height = `${rows * height}px`;
      return item;
    };
    const rest = photos.length ? filler(this.#shown.length - first - photos.length) : filler(1, "No photo matches.");
    this.#list.replaceChildren(filler(first), ...photos.map(photo => this.#row(photo)), rest);
  }

  #row(photo) {
    const row = Object.assign(document.createElement("li"), {
      role: "option", value: photo.number, title: photo.file, ariaSelected: photo === this.current,
    });
    row.dataset.verdict = photo.verdict;
    row.append(
      Object.assign(document.createElement("span"), {textContent: photo.file}),
      Object.assign(document.createElement("small"), {textContent: photo.verdict === "open" ? photo.cause : photo.verdict}),
    );
    return row;
  }
}
