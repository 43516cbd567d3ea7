const IS_RECOVERY = document.body.dataset.isRecovery === "true";
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const awaits = photo => photo.verdict === "open" || photo.verdict === "draft";
/** A verdict in the words of the job at hand. */
const wordFor = verdict => IS_RECOVERY ? verdict : {corrected: "drawn", rejected: "skipped"}[verdict] ?? verdict;

/** The list of photos, in the order in which they need a look. Only the rows in sight exist, so its length costs nothing. */
class Queue {
  static FILTERS = {all: () => true, awaiting: awaits, changed: photo => photo.isChanged, flagged: photo => photo.cause};

  /** The photo in view: {number, file, amount, cause, verdict, …}. */
  current = null;
  photos = [];
  #ranked = [];
  #shown = [];
  #list = byId("queue");

  constructor(open) {
    this.#list.onscroll = () => this.#draw();
    this.#list.onclick = ({target}) => target.closest("[role=option]") && open(this.photos[target.closest("li").value]);
    byId("find").oninput = () => this.#select();
    byId("filter").onchange = () => this.#select();
    for (const field of [byId("find"), byId("filter")]) {
      field.onkeydown = ({key}) => {
        if (key === "Enter" || key === "Escape") this.#list.focus();
        if (key === "Enter" && this.#shown.length) open(this.#shown[0]);
      };
    }
    new ResizeObserver(() => this.#draw()).observe(this.#list);
  }

  get isRanking() { return this.photos.some(photo => photo.amount === null); }

  /** How many photos are done, and with which verdicts. */
  get totals() {
    const groups = Object.entries(Object.groupBy(this.photos.filter(photo => photo.verdict !== "open"), photo => photo.verdict));
    const counts = groups.sort().map(([verdict, photos]) => `${photos.length} ${wordFor(verdict)}`).join(", ");
    return `${this.photos.filter(photo => !awaits(photo)).length} of ${this.photos.length} done${counts && `: ${counts}`}`;
  }

  /** Take in the server's rows. Photos up to the one in view keep their places, so that none is passed unseen. */
  update({photos, order}) {
    photos.forEach((row, number) => Object.assign(this.photos[number] ??= {number, text: searchable(row.file)}, row));
    const passed = new Set(this.#ranked.slice(0, this.#ranked.indexOf(this.current) + 1));
    const rest = this.photos.filter(photo => !passed.has(photo));
    this.#ranked = [...passed, ...rest.sort((a, b) => b.isFirst - a.isFirst || (b.amount ?? -1) - (a.amount ?? -1))];
    byId("order").textContent = order + (this.isRanking ? " It is still ranking them." : "");
    this.#select();
  }

  /** Where to begin: the photo of that name, or else the first that awaits a verdict. */
  find(file) { return this.photos.find(photo => photo.file === file) ?? this.#ranked.find(awaits) ?? this.#ranked[0]; }

  /** The nearest photo after the one in view (or before it, by −1) that the search and the filter let through. */
  neighbour(by) {
    const shown = new Set(this.#shown), ranked = by > 0 ? this.#ranked : this.#ranked.toReversed();
    return ranked.slice(ranked.indexOf(this.current) + 1).find(photo => shown.has(photo));
  }

  /** The next photo that awaits a verdict, from the top again if need be. */
  nextAwaiting() {
    const place = this.#ranked.indexOf(this.current), shown = new Set(this.#shown);
    const others = [...this.#ranked.slice(place + 1), ...this.#ranked.slice(0, place)];
    return others.find(photo => awaits(photo) && !photo.isJudged && shown.has(photo));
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

  #rowHeight() { return parseFloat(getComputedStyle(this.#list).getPropertyValue("--target")); }

  #select() {
    const wanted = searchable(byId("find").value.trim()), kind = byId("filter").value;
    const passes = Queue.FILTERS[kind] ?? (photo => photo.verdict === kind);
    this.#shown = this.#ranked.filter(photo => passes(photo) && photo.text.includes(wanted));
    Object.assign(byId("progress"), {max: this.photos.length, value: this.photos.filter(photo => !awaits(photo)).length});
    byId("done").textContent = this.totals;
    this.#draw();
  }

  #draw() {
    const height = this.#rowHeight(), count = Math.ceil(this.#list.clientHeight / height) + 1;
    const first = Math.max(0, Math.min(Math.floor(this.#list.scrollTop / height), this.#shown.length - count));
    const photos = this.#shown.slice(first, first + count);
    const tall = (item, rows) => (item.style.height = `${rows * height}px`, item);
    const filler = (rows, textContent = "") => tall(element("li", {role: "presentation", textContent}), rows);
    const rest = photos.length ? filler(this.#shown.length - first - photos.length) : filler(1, "No photo matches.");
    this.#list.replaceChildren(filler(first), ...photos.map(photo => tall(this.#row(photo), 1)), rest);
  }

  #row(photo) {
    const row = element("li", {
      role: "option", value: photo.number, title: photo.file, ariaSelected: photo === this.current,
      className: awaits(photo) ? "" : "done",
    });
    const share = awaits(photo) && (photo.amount || photo.isEstimate) ? `${(100 * photo.amount).toFixed(1)}%` : "";
    row.dataset.verdict = photo.verdict;
    row.append(
      element("span", {textContent: photo.file}),
      element("small", {textContent: photo.verdict === "open" ? photo.cause : wordFor(photo.verdict)}),
      element("small", {textContent: share}),
    );
    return row;
  }
}
