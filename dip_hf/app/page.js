"use strict";

const LIMIT = Number(document.body.dataset.limit);
const AUDITS = "dip-hf-audits";
const MAIN_ACTIONS = ["demo", "mark", "verify", "check"];

// A frame may have no storage.
function audits(added) {
  try {
    const known = { ...JSON.parse(localStorage.getItem(AUDITS)), ...added };
    localStorage.setItem(AUDITS, JSON.stringify(known));
    return known;
  } catch {
    return (audits.known = { ...audits.known, ...added });
  }
}

class Problem extends Error {}

async function contentOf(input, file) {
  try {
    return await file.arrayBuffer();
  } catch {
    input.value = "";
    throw new Problem(`${file.name} was changed or moved after you chose it. Choose it again.`);
  }
}

// Lines of JSON, of which the last is the result, and then the bytes of its files.
async function readReply(response, onStep) {
  const reader = response.body.getReader();
  let parts = [], result = null;
  for (let read; !(read = await reader.read()).done; ) {
    let bytes = read.value;
    for (let end; !result && (end = bytes.indexOf(10)) >= 0; bytes = bytes.subarray(end + 1)) {
      const line = JSON.parse(await new Blob([...parts, bytes.subarray(0, end)]).text());
      parts = [];
      if ("html" in line) result = line;
      else onStep(line);
    }
    parts.push(bytes);
  }
  const rest = new Blob(parts);
  let start = 0;
  for (const file of result?.files ?? []) file.blob = rest.slice(start, (start += file.size));
  if (!result || start !== rest.size) throw new TypeError("cut short");
  return result;
}

class Tab {
  constructor(form) {
    this.form = form;
    this.result = form.querySelector(".result");
    this.status = form.querySelector(".status");
    this.run = null;
    this.files = [];
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.run || this.run.action === "columns") this.start(event.submitter.value);
    });
    form.addEventListener("input", (event) => this.changed(event.target));
    form.addEventListener("click", (event) => this.clicked(event.target.closest("button"), event));
    form.addEventListener("keydown", (event) => {
      // Enter would press the first button, which need not be the main one.
      if (event.key === "Enter" && event.target.type === "text") event.preventDefault();
    });
    this.refresh();
  }

  get unsavedKey() {
    return this.files.some((file) => file.name.endsWith(".key") && !file.saved);
  }

  refresh() {
    const route = this.form.elements.route?.value;
    for (const part of this.form.querySelectorAll("[data-routes]:not([data-routes=''])")) {
      part.hidden = !part.dataset.routes.split(" ").includes(route);
    }
    for (const box of this.form.querySelectorAll(".file")) {
      box.querySelector(".remove").hidden = !box.querySelector("input").files.length;
    }
    const busy = Boolean(this.run) && this.run.action !== "columns";
    for (const button of this.form.querySelectorAll(".buttons > [value]")) button.disabled = busy;
    this.status.hidden = !this.run;
  }

  // A result belongs to its inputs, and a run to those it started with.
  clear() {
    this.run?.stop.abort();
    this.run = null;
    this.files.forEach((file) => URL.revokeObjectURL(file.url));
    this.files = [];
    this.result.replaceChildren();
    this.refresh();
  }

  changed(input) {
    const interrupted = this.run?.action;
    if (interrupted === "columns" && !["data", "encoding", "delimiter", "header_row"].includes(input.name)) return;
    this.clear();
    if (input.name === "data") this.offerColumns([]);
    const reads = ["data", "encoding", "delimiter", "header_row"].includes(input.name);
    if (reads && this.form.elements.data?.files.length) this.start("columns");
    else if (interrupted && interrupted !== "columns") this.say("The run was stopped, because an input changed.");
  }

  offerColumns(names) {
    for (const name of ["input_column", "second_column", "label_column"]) {
      const select = this.form.elements[name], old = select.value;
      select.replaceChildren(select.options[0], ...names.map((each) => new Option(each, each)));
      select.value = names.includes(old) ? old : "";
    }
  }

  clicked(button, event) {
    if (!button) return;
    if (button.matches(".cancel")) {
      this.clear();
      this.say("Cancelled. Nothing was kept.");
    } else if (button.matches(".remove")) {
      const input = button.parentElement.querySelector("input");
      input.value = "";
      this.changed(input);
    } else if (button.dataset.option) {
      this.apply(button.dataset.option, button.dataset.value);
    } else if (button.dataset.file && event.detail < 2) {
      this.save(this.files.find((file) => file.name === button.dataset.file));
    }
  }

  apply(option, value) {
    const field = this.form.elements[option];
    if (field.options && ![...field.options].some((each) => each.value === value)) field.add(new Option(value, value));
    field.value = value;
    const input = field.name ? field : field[0];
    input.closest("details")?.setAttribute("open", "");
    this.changed(input);
    input.focus();
  }

  save(file) {
    file.url ??= URL.createObjectURL(file.blob);
    Object.assign(document.createElement("a"), { href: file.url, download: file.name }).click();
    file.saved = true;
    for (const button of this.result.querySelectorAll("[data-after-key]")) button.disabled = this.unsavedKey;
  }

  say(text) {
    const message = Object.assign(document.createElement("p"), { textContent: text, role: "alert" });
    this.result.replaceChildren(message);
  }

  step({ stage, done, total }) {
    const count = done ? `: ${done.toLocaleString("en")}${total ? ` of ${total.toLocaleString("en")}` : ""}` : "";
    const bar = this.status.querySelector("progress");
    this.status.querySelector("span").textContent = stage + count;
    if (total) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
  }

  async request(action) {
    const fields = { audits: JSON.stringify(audits()) }, files = [], contents = [], about = [];
    const shown = [...this.form.elements].filter((each) => each.name && !each.closest("[data-routes][hidden]"));
    const inputs = shown.filter((each) => each.type === "file" && (action !== "queries" || each.name === "key"));
    const chosen = inputs.flatMap((input) => [...input.files].map((file) => [input, file]));
    if (chosen.reduce((sum, [, file]) => sum + file.size, 0) > LIMIT) {
      throw new Problem(`This app takes up to ${LIMIT / 2 ** 20} MiB. For more, use the command dip-hf.`);
    }
    for (const each of shown.filter((each) => each.type !== "file" && (each.type !== "radio" || each.checked))) {
      fields[each.name] = each.value;
    }
    for (const [input, file] of chosen) {
      contents.push(await contentOf(input, file));
      files.push({ field: input.name, name: file.name, size: contents.at(-1).byteLength });
      about.push(file.name);
    }
    about.push(...[fields.model, fields.url?.split("?")[0], fields.rate && `${fields.rate}%`].filter(Boolean));
    return { about, body: new Blob([JSON.stringify({ action, fields, files }), "\n", ...contents]) };
  }

  async start(action) {
    this.clear();
    const run = (this.run = { action, stop: new AbortController() });
    this.step({ stage: "Sending" });
    this.refresh();
    if (action !== "columns") this.status.scrollIntoView({ block: "nearest" });
    try {
      const { about, body } = await this.request(action);
      const headers = { "Content-Type": "application/x-dip-hf" };
      const response = await fetch(location.pathname, { method: "POST", headers, body, signal: run.stop.signal });
      if (response.status === 413) throw new Problem("The files are larger than this server takes. Run dip-hf app on your own machine.");
      if (!response.ok) throw new Problem(`The server answered with error ${response.status}. There is no result.`);
      const reply = await readReply(response, (step) => this.run === run && this.step(step));
      if (this.run === run) this.show(action, reply, about);
    } catch (error) {
      const lost = "The connection to the app was lost, or the run was ended. There is no result.";
      if (this.run === run) this.say(error instanceof Problem ? error.message : lost);
    }
    if (this.run !== run) return;
    this.run = null;
    this.refresh();
    if (action !== "columns" || this.result.firstChild) this.result.scrollIntoView({ block: MAIN_ACTIONS.includes(action) ? "start" : "nearest" });
  }

  show(action, reply, about) {
    if (reply.columns) return this.offerColumns(reply.columns);
    audits(reply.audits);
    this.files = reply.files;
    this.result.innerHTML = reply.html;
    const line = Object.assign(document.createElement("p"), { className: "about" });
    line.textContent = `For ${about.join(", ")}, at ${new Date().toLocaleTimeString()}`;
    if (about.length) this.result.prepend(line);
  }
}

const tabs = [...document.forms].map((form) => new Tab(form));

for (const button of document.querySelectorAll("[role=tab]")) {
  button.addEventListener("click", () => {
    for (const each of document.querySelectorAll("[role=tab]")) {
      each.ariaSelected = String(each === button);
      document.getElementById(each.getAttribute("aria-controls")).hidden = each !== button;
    }
  });
}

addEventListener("beforeunload", (event) => {
  if (tabs.some((tab) => tab.unsavedKey || tab.run)) event.preventDefault();
});
