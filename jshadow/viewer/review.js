const HINTS = {
  move: "Drag to move the photo, and scroll or pinch to zoom.",
  shadow: "Draw on each shadow that the mask lacks, then accept the mask.",
  lit: "Draw on what is marked but is no shadow, then accept the mask.",
  area: "Choose a changed area to take its change back, or to make it again.",
};
const NAMES = {
  accept: "the verdict", reject: "the verdict", clear: "the verdict", verdict: "the verdict", reset: "the fresh start",
  stroke: "the stroke", brush: "the stroke", area: "the change of an area",
};
const AREA_REACH = 10;  // Pixels of the screen.
const RANKING_PAUSE = 2000;  // Milliseconds between two looks at the detector's progress.
const GLANCE = 300;  // Milliseconds for which a photo that follows a verdict is on screen before it takes the next.

const overview = byId("overview"), viewer = new Viewer(() => !overview.open), saver = new Saver();
const queue = new Queue(photo => {
  document.body.classList.remove("has-queue");
  open(photo);
});
/**
 * The photo on screen and what the server last said of it: {photo, state, isSeen}. It is null while one loads.
 * Each input takes the visit of its own moment along, so it can reach no other photo and no mask that was not shown.
 */
let visit = null;
/** It counts the changes of photo, so that a load which has been overtaken shows nothing. */
let turn = 0;
/** The photo that is likely to come next, as it loads: {photo, loading}. */
let ahead = null;
let tool;

const say = text => { byId("message").textContent = byId("message").title = text; };
const loadMasks = state => loadImage(`photos/${state.number}/masks.png?${encodeURIComponent(state.version)}`);

async function load(photo) {
  await photo.saved;
  const state = await ask(`photos/${photo.number}`);
  if (!state.width) return [state];
  return [state, ...await Promise.all([loadImage(`photos/${photo.number}/photo.jpg`, photo.file), loadMasks(state)])];
}

function showControls() {
  const state = visit?.isSeen ? visit.state : null, verdict = visit?.state.verdict;
  byId("verdict").textContent = !verdict ? "" : verdict === "open" ? visit.photo.cause : wordFor(verdict);
  byId("accept").disabled = byId("clear").disabled = !state || Boolean(state.problem);
  byId("reject").disabled = !state?.canReject;
  byId("reset").disabled = !state || verdict === "open";
}

/** Take no more input for the photo on screen. Returns a test of whether nothing else has been opened since. */
function leave() {
  viewer.finishWork();
  visit = null;
  showControls();
  const own = ++turn;
  return () => own === turn;
}

function arrive(photo, state, masks, glance = 0) {
  const own = visit = {photo, state, isSeen: !glance};
  if (masks) viewer.showMasks(masks);
  if (state.width && state.problem) complain(state.problem);
  queue.setVerdict(photo, state.verdict);
  showControls();
  setTimeout(() => {
    own.isSeen = true;
    showControls();
  }, glance);
}

async function open(photo, {glance = 0, message} = {}) {
  if (!photo) return;
  const isWanted = leave(), loading = ahead?.photo === photo ? ahead.loading : load(photo);
  ahead = null;
  queue.setCurrent(photo);
  byId("name").textContent = byId("name").title = photo.file;
  history.replaceState(null, "", `#${encodeURIComponent(photo.file.toWellFormed())}`);
  viewer.clear("Loading…");
  try {
    const [state, picture, masks] = await loading;
    if (!isWanted()) return;
    if (picture) viewer.showPhoto(picture, state.width, state.height);
    else viewer.clear(`${state.problem} Choose ${IS_RECOVERY ? "Reject" : "Skip"} to take it off the queue.`);
    if (viewer.view === "before") viewer.setView("changes");
    arrive(photo, state, masks, glance);
    say(message ?? HINTS[tool]);
  } catch (error) {
    if (isWanted()) viewer.clear(`This photo could not be loaded. ${error.message}`);
    return;
  }
  const next = queue.nextAwaiting() ?? queue.neighbour(1);
  if (next) {
    ahead = {photo: next, loading: load(next)};
    ahead.loading.catch(() => {});  // It is reported when that photo is opened.
  }
}

/** Once an action has failed, those that were queued behind it on that photo rest on a mask that never was. */
function act(own, action, tidyUp = () => {}) {
  const {photo} = own, failures = own.failures;
  const show = async state => {
    const masks = own === visit && state.width && await loadMasks(state);
    own.state = state;
    queue.setVerdict(photo, state.verdict);
    if (masks && own === visit) viewer.showMasks(masks);
    showControls();
  };
  if (ahead?.photo === photo) ahead = null;
  return photo.saved = saver.add(`${photo.file}: ${NAMES[action.kind]}`, async () => {
    try {
      if (failures !== own.failures) throw new Error("The action before it had failed.");
      await show(await ask(`photos/${photo.number}`, {...action, version: own.state.version}));
    } catch (error) {
      await ask(`photos/${photo.number}`).then(show).catch(() => {});
      own.failures = Symbol();
      throw error;
    } finally {
      tidyUp();
    }
  });
}

/** The second click of a double click, and a key that is held down, would judge a photo unseen. */
const judge = kind => event => {
  if (event.repeat || event.detail > 1 || byId(kind).disabled) return say("That was not taken: the photo has to be on screen first.");
  viewer.finishWork();
  const own = visit, {photo} = own;
  if (kind === "accept" && !own.state.hasMask && !saver.pending) return say("There is no mask to accept. Draw one, or choose Shadow-free.");
  if (kind === "accept" && !viewer.showsMask) {
    viewer.setView(IS_RECOVERY ? "changes" : "after");
    return say("This is the mask that would be saved. Accept again to save it.");
  }
  photo.isJudged = true;
  const saved = act(own, {kind}, () => { photo.isJudged = false; }), next = queue.nextAwaiting();
  if (next) return open(next, {glance: GLANCE});
  saved.then(() => own === visit && !saver.pending && !awaits(photo) && showOverview());
};

const travel = way => () => {
  const shown = visit?.photo, isWanted = leave();
  overview.close();
  let state;
  const saved = saver.add(`The ${way}`, async () => {
    state = await ask(way, {});
    if (state.kind) queue.setVerdict(queue.photos[state.number], state.verdict);
  });
  ahead = null;
  for (const photo of queue.photos) photo.saved = saved;  // Only the server knows whose turn it is.
  saved.then(async () => {
    if (!isWanted()) return;
    const photo = queue.photos[state?.number] ?? queue.current;
    const message = state?.kind ? `${way === "undo" ? "Undid" : "Redid"} ${NAMES[state.kind]} on ${photo.file}.` : state && `There is nothing to ${way}.`;
    const masks = photo === shown && state?.width && await loadMasks(state).catch(() => null);
    if (!isWanted()) return;
    if (!masks) return open(photo, {message});
    arrive(photo, state, masks);  // The zoom stays.
    say(message);
  });
};

async function showOverview() {
  const left = queue.photos.filter(awaits).length;
  byId("heading").textContent = left ? "Overview" : "Every photo is done";
  byId("totals").textContent = `${queue.totals}.`;
  byId("result").textContent = IS_RECOVERY ? "Bringing the report and the exports up to date…" : "";
  overview.showModal();
  await saver.add("The report", async () => {
    const {result, masks, next} = await ask("publish", {}).catch(error => {
      overview.close();
      throw error;
    });
    byId("totals").textContent = `${queue.totals}.`;
    byId("result").textContent = result;
    const steps = [["The masks are in", masks], ...next];
    byId("steps").replaceChildren(...steps.flatMap(([what, how]) => [element("dt", {textContent: `${what}:`}), element("dd", {textContent: how})]));
  });
}

/** A tool's work belongs to the visit in which it began. */
function visitForPointer() {
  if (!visit) complain("No photo was ready on screen, so that stroke was not taken. Draw it again.");
  return visit?.state.width ? visit : null;
}

const pen = isShadow => point => {
  const own = visitForPointer(), points = [], width = Math.max(1, byId("size").value / viewer.scale);
  if (!own) return null;
  const line = byId("ink").appendChild(document.createElementNS(byId("ink").namespaceURI, "polyline"));
  line.setAttribute("stroke", isShadow ? "white" : "red");
  line.setAttribute("stroke-width", width);
  const move = place => {
    points.push(place.map(value => Math.round(10 * value) / 10));
    line.setAttribute("points", [points[0], ...points].join(" "));
  };
  const isOnPhoto = ([x, y]) => x >= 0 && y >= 0 && x <= own.state.width && y <= own.state.height;
  move(point);
  return {
    move,
    cancel: () => line.remove(),
    end() {
      if (!points.some(isOnPhoto)) return line.remove();
      if (!viewer.showsMask) viewer.setView("after");
      const kind = byId("exact").ariaPressed === "true" ? "brush" : "stroke";
      act(own, {kind, points, width, shadow: isShadow}, () => line.remove());
    },
  };
};

function areaPicker(point) {
  const own = visitForPointer(), width = Math.max(1, AREA_REACH / viewer.scale);
  return own && {move() {}, cancel() {}, end: () => act(own, {kind: "area", points: [point], width})};
}

const choose = name => () => {
  if (name === "area" && !IS_RECOVERY) return;
  tool = name;
  viewer.tool = {shadow: pen(true), lit: pen(false), area: areaPicker}[name] ?? null;
  viewer.stage.classList.toggle("drawing", name !== "move");
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  say(HINTS[name]);
};

/** An answer that an action has overtaken is out of date. */
async function refreshQueue() {
  const before = saver.idle, listing = await before.then(() => ask("photos"));
  if (before === saver.idle) queue.update(listing);
}

async function followRanking() {
  if (!queue.isRanking) return;
  await new Promise(resolve => setTimeout(resolve, RANKING_PAUSE));
  await refreshQueue().then(followRanking, () => {});  // The next action reports a server that has stopped.
}

function showQueue(field) {
  document.body.classList.add("has-queue");
  byId(field).focus();
}

const go = by => () => open(queue.neighbour(by));
const buttons = {
  previous: go(-1), next: go(1), accept: judge("accept"), reject: judge("reject"), clear: judge("clear"),
  reset: () => byId("reset").disabled || act(visit, {kind: "reset"}), undo: travel("undo"), redo: travel("redo"),
  exact: () => { byId("exact").ariaPressed = byId("exact").ariaPressed !== "true"; },
  menu: () => document.body.classList.toggle("has-queue"), finish: showOverview, close: () => overview.close(),
  dismiss: dismissErrors,
};
for (const [id, command] of Object.entries(buttons)) byId(id).onclick = command;
for (const button of document.querySelectorAll("[data-tool]")) button.onclick = choose(button.dataset.tool);
onKeys({u: buttons.undo, "Control+z": buttons.undo, y: buttons.redo, "Control+y": buttons.redo, "Control+Shift+z": buttons.redo});
onKeys({
  ArrowLeft: go(-1), ArrowUp: go(-1), ArrowRight: go(1), ArrowDown: go(1), Escape: dismissErrors,
  a: buttons.accept, r: buttons.reject, n: buttons.clear, x: buttons.reset,
  m: choose("move"), s: choose("shadow"), d: choose("lit"), t: choose("area"), b: buttons.exact,
  "[": () => byId("size").stepDown(), "]": () => byId("size").stepUp(),
  "/": () => showQueue("find"), f: () => showQueue("filter"),
}, () => !overview.open);
// Another tab may have gone on meanwhile. The mask in view keeps its version, so that an action on it is checked.
addEventListener("focus", () => {
  ahead = null;
  refreshQueue().catch(() => {});
});

viewer.setView(IS_RECOVERY ? "changes" : "after");
choose(IS_RECOVERY ? "move" : "shadow")();
ask("photos").then(listing => {
  queue.update(listing);
  open(queue.find(decodeURIComponent(location.hash.slice(1))));
  followRanking();
}, error => complain(error.message));
