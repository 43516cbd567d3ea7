const HINTS = {
  move: "Drag to move the photo, and scroll or pinch to zoom.",
  shadow: "Draw on a shadow that the mask lacks. Two fingers or the right button move the photo.",
  lit: "Draw on what is marked, but is no shadow. Two fingers or the right button move the photo.",
  area: "Choose a changed area to take its change back. Choose it again to make the change.",
};
const AREA_REACH = 10;  // Pixels of the screen.
const RANKING_PAUSE = 2000;  // Milliseconds between two looks at the detector's progress.

const viewer = new Viewer(), queue = new Queue(photo => inTurn(() => open(photo)));
/** What the server last said about the photo in view: {version, verdict, width, height, canUndo, canReject}. */
let state = null;
let tool = "move";
/** The photo that is likely to come next, as it loads: {photo, loading}. */
let ahead = null;
let lastTask = Promise.resolve();

function say(text, isError = false) {
  Object.assign(byId("message"), {textContent: text, className: isError ? "error" : ""});
}

/** Run `task` after all earlier ones, so that quick keys act in order, each on the photo that is in view by then. */
function inTurn(task) {
  lastTask = lastTask.then(task).catch(error => say(error.message, true));
}

async function ask(address, sent) {
  const post = sent && {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(sent)};
  const response = await fetch(address, post).catch(() => {
    throw new Error("The server has stopped, so this was not saved. Start `jshadow review` again, and open its new address.");
  });
  const answer = await response.json().catch(() => ({error: `The server failed: ${response.statusText}.`}));
  if (!response.ok) throw Object.assign(new Error(answer.error), {isConflict: response.status === 409});
  return answer;
}

const loadMasks = (photo, {version}) => loadImage(`photos/${photo.number}/masks.png?${version}`);

async function load(photo) {
  const found = await ask(`photos/${photo.number}`);
  const pictures = await Promise.all([loadImage(`photos/${photo.number}/photo.jpg`, photo.file), loadMasks(photo, found)]);
  return [found, ...pictures];
}

function show(found, masks) {
  state = found;
  if (masks) viewer.showMasks(masks);
  const photo = queue.current;
  byId("verdict").textContent = !found ? "" : found.verdict === "open" ? photo.cause : found.verdict;
  byId("accept").disabled = byId("clear").disabled = !found;
  byId("reject").disabled = !found?.canReject;
  byId("undo").disabled = !found?.canUndo;
  if (found) queue.setVerdict(photo, found.verdict);
}

async function open(photo) {
  if (!photo) return;
  queue.setCurrent(photo);
  byId("name").textContent = byId("name").title = photo.file;
  history.replaceState(null, "", `#${encodeURIComponent(photo.file.toWellFormed())}`);
  viewer.clear();
  show(null);
  const loading = ahead?.photo === photo ? ahead.loading : load(photo);
  ahead = null;
  const [found, picture, masks] = await loading;
  viewer.showPhoto(picture, found.width, found.height);
  show(found, masks);
  say(HINTS[tool]);
  const next = queue.nextOpen() ?? queue.neighbour(1);
  if (next) {
    ahead = {photo: next, loading: load(next)};
    ahead.loading.catch(() => {});  // It is reported when that photo is opened.
  }
}

async function act(action, drawsMasks = true) {
  if (!state) throw new Error("This photo could not be opened. Go on to the next.");
  const photo = queue.current, address = `photos/${photo.number}`;
  try {
    const found = await ask(address, {...action, version: state.version});
    show(found, drawsMasks && await loadMasks(photo, found));
    say(`Saved. ${HINTS[tool]}`);
  } catch (error) {
    if (error.isConflict) {
      const found = await ask(address);
      show(found, await loadMasks(photo, found));
    }
    throw error;
  }
}

/** The last photo that was judged, so that Undo can return to it. */
let judged = null;

const judge = kind => () => inTurn(async () => {
  const next = queue.nextOpen();
  await act({kind}, !next);
  judged = {photo: queue.current, next};
  if (next) await open(next);
  else say("Saved. No photo in this list awaits a verdict.");
});

const undo = () => inTurn(async () => {
  if (judged?.next === queue.current && !state?.canUndo) await open(judged.photo);
  judged = null;
  await act({kind: "undo"});
});

/** A pointer's work counts for the photo that it was done on, or not at all. */
function actOn(photo, action, done = () => {}) {
  inTurn(async () => {
    try {
      if (photo !== queue.current) throw new Error("The photo changed while you drew, so that stroke was not applied.");
      await act(action);
    } finally {
      done();
    }
  });
}

function pen(isShadow) {
  let line, points, width, photo;
  const add = point => {
    points.push(point.map(value => Math.round(10 * value) / 10));
    line.setAttribute("points", [points[0], ...points].join(" "));
  };
  return {
    start(point) {
      [photo, points, width] = [queue.current, [], Math.max(1, byId("size").value / viewer.scale)];
      line = byId("ink").appendChild(document.createElementNS(byId("ink").namespaceURI, "polyline"));
      line.setAttribute("stroke", isShadow ? "white" : "red");
      line.setAttribute("stroke-width", width);
      viewer.setView(viewer.view === "before" ? "after" : viewer.view);
      add(point);
    },
    move: add,
    cancel: () => line.remove(),
    end() {
      const drawn = line, kind = byId("exact").ariaPressed === "true" ? "brush" : "stroke";
      actOn(photo, {kind, points, width, shadow: isShadow}, () => drawn.remove());
    },
  };
}

function areaPicker() {
  let point;
  return {
    start(place) { point = place; },
    move() {},
    cancel() {},
    end: () => actOn(queue.current, {kind: "area", points: [point], width: Math.max(1, AREA_REACH / viewer.scale)}),
  };
}

const choose = name => () => {
  tool = name;
  viewer.tool = {shadow: pen(true), lit: pen(false), area: areaPicker()}[name] ?? null;
  viewer.stage.classList.toggle("drawing", name !== "move");
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  say(HINTS[name]);
};

async function refreshQueue() {
  queue.update(await ask("photos"));
  if (queue.isRanking) setTimeout(() => inTurn(refreshQueue), RANKING_PAUSE);
}

const go = by => () => inTurn(() => open(queue.neighbour(by)));
const toggleExact = () => { byId("exact").ariaPressed = byId("exact").ariaPressed !== "true"; };
// A key that is held down must not judge a run of photos unseen.
const once = command => event => event.repeat || command();
const buttons = {previous: go(-1), next: go(1), accept: judge("accept"), reject: judge("reject"), clear: judge("clear"), undo, exact: toggleExact};
for (const [id, command] of Object.entries(buttons)) byId(id).onclick = command;
for (const button of document.querySelectorAll("[data-tool]")) button.onclick = choose(button.dataset.tool);
onKeys({
  ArrowLeft: go(-1), ArrowUp: go(-1), ArrowRight: go(1), ArrowDown: go(1),
  a: once(buttons.accept), r: once(buttons.reject), n: once(buttons.clear), u: undo, "Control+z": undo,
  m: choose("move"), s: choose("shadow"), d: choose("lit"), t: choose("area"), b: toggleExact,
  "[": () => byId("size").stepDown(), "]": () => byId("size").stepUp(),
  "/": () => byId("find").focus(), f: () => byId("filter").focus(),
});
// Another tab may have gone on meanwhile. The mask in view keeps its version, so that an action on it is checked.
addEventListener("focus", () => inTurn(async () => {
  ahead = null;
  queue.update(await ask("photos"));
}));

viewer.setView(document.body.dataset.firstView);
choose("move")();
inTurn(async () => {
  await refreshQueue();
  await open(queue.find(decodeURIComponent(location.hash.slice(1))));
});
