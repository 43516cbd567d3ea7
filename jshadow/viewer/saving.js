/** An error stays in view until it is dismissed, whatever succeeds after it. */
function complain(text) {
  if (byId("error-list").lastChild?.textContent !== text) byId("error-list").append(element("li", {textContent: text}));
  byId("errors").hidden = false;
  byId("error-list").lastChild.scrollIntoView({block: "nearest"});
}

function dismissErrors() {
  byId("error-list").replaceChildren();
  byId("errors").hidden = true;
}

async function ask(address, sent) {
  const post = sent && {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(sent)};
  const response = await fetch(address, post).catch(() => {
    throw new Error("The server has stopped. Start `jshadow review` again, and open its new address.");
  });
  const answer = await response.json().catch(() => ({error: `The server failed: ${response.statusText}.`}));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Sends the person's work one piece at a time and in order, and shows whether all of it has arrived. */
class Saver {
  /** It settles when all that was added so far is done. */
  idle = Promise.resolve();
  pending = 0;
  #hasFailed = false;

  constructor() {
    addEventListener("beforeunload", event => this.pending && event.preventDefault());
  }

  /** `subject` says in an error what was lost. */
  add(subject, task) {
    if (!this.pending++) this.#hasFailed = false;
    byId("saving").textContent = "Saving…";
    return this.idle = this.idle.then(task).catch(error => {
      this.#hasFailed = true;
      complain(`${subject} was not saved. ${error.message}`);
    }).finally(() => {
      if (!--this.pending) byId("saving").textContent = this.#hasFailed ? "Not saved" : "Saved";
    });
  }
}
