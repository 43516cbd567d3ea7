const cards = [...document.querySelectorAll("figure")];
const boxOf = card => card.querySelector("input");
const ticked = () => cards.filter(card => boxOf(card).checked);

// Ticks that no run has applied yet are kept in the browser, by name, since a new run ranks the photos anew.
const STORE = `jshadow ticks ${location.pathname}`;
const storedTicks = () => new Map(JSON.parse(localStorage.getItem(STORE) ?? "[]"));

function restoreTicks() {
  const ticks = storedTicks(), stored = ticks.size;
  for (const card of cards) {
    const box = boxOf(card), {name} = card.dataset;
    if (box.disabled || ticks.get(name) === box.defaultChecked) ticks.delete(name);
    box.checked = ticks.get(name) ?? box.defaultChecked;
    showTick(card);
  }
  if (ticks.size < stored) localStorage.setItem(STORE, JSON.stringify([...ticks]));
  byId("count").textContent = ticked().length;
}

function showTick(card) {
  const {checked, defaultChecked} = boxOf(card);
  const pending = checked ? "To be rejected in the next run." : "To be applied in the next run.";
  card.querySelector(".pending").textContent = checked === defaultChecked ? "" : pending;
}

function storeTick({target}) {
  const card = target.closest("figure");
  showTick(card);
  byId("count").textContent = ticked().length;
  localStorage.setItem(STORE, JSON.stringify([...storedTicks().set(card.dataset.name, target.checked)]));
}

/** The list tells new ticks from old ones, so that it cannot undo a verdict that was given after this page was made. */
function saveList() {
  const names = isOld => ticked().filter(card => boxOf(card).defaultChecked === isOld).map(card => card.dataset.name);
  const lines = [LIST_HEADER, ...names(false), ...names(true).length ? [SHOWN_REJECTED] : [], ...names(true), ""];
  const list = new Blob([lines.join("\n")], {type: "text/plain"});
  Object.assign(document.createElement("a"), {href: URL.createObjectURL(list), download: "rejected.txt"}).click();
}

function search() {
  const typed = byId("find").value.trim(), wanted = searchable(typed);
  for (const card of cards) card.hidden = !searchable(card.dataset.file).includes(wanted);
  const count = cards.filter(card => !card.hidden).length;
  byId("found").textContent = !typed ? "" : count ? `${count} of ${cards.length} photos match.` : `No photo matches “${typed}”.`;
  if (typed) byId("found").scrollIntoView();
}

const dialog = byId("large"), viewer = new Viewer(() => dialog.open);
let enlarged;

async function enlarge(card) {
  enlarged = card;
  if (!dialog.open) dialog.showModal();
  viewer.clear();
  const {name, photo, masks} = card.dataset, box = boxOf(card);
  byId("name").textContent = name;
  Object.assign(byId("reject"), {ariaPressed: box.checked, disabled: box.disabled});
  // The photo may have moved, or be of a kind that browsers cannot show. The preview's left half stands in for it.
  const preview = async () => Object.assign(await loadImage(card.querySelector("img").src, name), {className: "left-half"});
  try {
    const [picture, overlay] = await Promise.all([photo ? loadImage(photo, name).catch(preview) : preview(), loadImage(masks)]);
    if (card !== enlarged) return;
    if (picture.className) byId("name").textContent = `${name} (a smaller copy)`;
    viewer.showPhoto(picture, overlay.naturalWidth, overlay.naturalHeight);
    viewer.showMasks(overlay);
  } catch {
    if (card === enlarged) byId("name").textContent = `${name}: its pictures are missing from this folder.`;
  }
}

const step = by => () => {
  const shown = cards.filter(card => !card.hidden);
  enlarge(shown[shown.indexOf(enlarged) + by] ?? enlarged);
};

function toggleEnlarged() {
  boxOf(enlarged).click();
  byId("reject").ariaPressed = boxOf(enlarged).checked;
}

byId("photos").onchange = storeTick;
byId("photos").onclick = ({target}) => target.closest("button") && enlarge(target.closest("figure"));
byId("find").oninput = search;
byId("save").onclick = saveList;
byId("previous").onclick = step(-1);
byId("next").onclick = step(1);
byId("reject").onclick = toggleEnlarged;
byId("close").onclick = () => dialog.close();
dialog.onclose = () => enlarged.querySelector("button").focus();
onKeys({ArrowLeft: step(-1), ArrowRight: step(1), r: toggleEnlarged}, () => dialog.open);
document.querySelector("details").onclick = ({target}) => {
  if (target.closest("a")) {  // Its photo may be hidden by the search.
    byId("find").value = "";
    search();
  }
};
new ResizeObserver(([{target}]) => {
  document.documentElement.style.setProperty("--bar-height", `${target.offsetHeight}px`);
}).observe(document.querySelector("nav"));
addEventListener("pageshow", restoreTicks);
addEventListener("storage", restoreTicks);
