import { api } from "./api.js";
import { action, button, el, fill, say } from "./dom.js";

// A half-written prompt lasts through a look at another view.
const drafts = new Map();

function promptField(place, properties) {
  const field = el("textarea", { ariaLabel: "Prompt", value: drafts.get(place) ?? "", oninput: () => drafts.set(place, field.value), ...properties });
  field.addEventListener("keydown", event => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form.requestSubmit();
  });
  return field;
}

function describe({ state, detail }) {
  const lead = { working: "The agent is at work.", done: "The agent is done.", question: "The agent asks:", error: "The agent failed:" }[state];
  return [el("b", {}, lead ?? `The agent stopped (${state}).`), " ", detail];
}

// composer prompts, answers and stops the agent of one box.
export function composer(box, refresh) {
  const status = el("p.agent", { role: "status", hidden: true });
  const field = promptField(box.id, { rows: 2, placeholder: "Prompt cordon's agent in this box (Ctrl+Enter sends)" });
  const resume = el("input", { type: "checkbox" });
  const send = el("button.primary", {}, "Send");
  const stop = button("Stop", async () => {
    await api("DELETE", `boxes/${box.id}/agent`);
    await refresh();
  });
  let known = null;
  const node = el("form.composer", {
    onsubmit: action(async () => {
      await api("POST", "agents", { project: box.project, box: box.name, prompt: field.value, continue: resume.checked });
      field.value = "";
      drafts.delete(box.id);
      say("");
      await refresh();
    }),
  }, status, field, el("label", {}, resume, "Continue"), send, stop);
  return {
    node,
    update({ agent }) {
      if (known === JSON.stringify(agent)) return;
      known = JSON.stringify(agent);
      status.hidden = !agent;
      send.hidden = agent?.state === "working";
      stop.hidden = !send.hidden;
      if (!agent) return;
      fill(status, describe(agent));
      if (!["error", "working"].includes(agent.state)) resume.checked = true;
    },
  };
}

export function agentForm(boxes, refresh) {
  const projects = [...new Set(boxes.map(b => b.project))];
  const project = el("input", { required: true, value: projects[0] ?? "", placeholder: "/path/to/project" });
  project.setAttribute("list", "projects");
  const name = el("input", { placeholder: "default" });
  const prompt = promptField("new", { rows: 8, required: true });
  const start = action(async () => {
    const started = await api("POST", "agents", { project: project.value.trim(), box: name.value.trim() || undefined, prompt: prompt.value });
    drafts.delete("new");
    await refresh();
    location.hash = `#${started.box}/timeline`;
  });
  return {
    node: el("form.start", { onsubmit: start },
      el("p.dim", {}, "It works in a box, with the model and the policy of your configuration, and goes on when this tab is closed."),
      el("label", {}, "Project", project), el("datalist", { id: "projects" }, projects.map(value => el("option", { value }))),
      el("label", {}, "Box", name), el("label", {}, "Prompt", prompt), el("button.primary", {}, "Start")),
  };
}
