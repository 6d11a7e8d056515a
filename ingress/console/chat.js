import { request } from "./api.js";
import { card, empty, fill, h, heading, problem } from "./dom.js";

// Kept while the console is open, and stored nowhere.
let page;

export const chat = () => (page ??= build());

function build() {
  let messages = [];
  let running = null;
  const log = h(".log", { role: "log" });
  const draft = h("textarea.grow", { rows: 1, placeholder: "Write a message", ariaLabel: "Message" });
  const button = h("button.primary", "Send");

  const clear = () => {
    running?.abort();
    messages = [];
    fill(log, empty("chat", "Ask anything", "This goes through your default route, and is stored nowhere."));
  };
  const send = async () => {
    const question = { role: "user", content: draft.value.trim() };
    if (!question.content) return;
    const [history, answer] = [messages, h("p.bubble.assistant")];
    log.querySelector(".empty")?.remove();
    log.append(h("p.bubble.user", question.content), answer);
    [draft.value, button.textContent, running] = ["", "Stop", new AbortController()];
    log.scrollTop = log.scrollHeight;
    log.ariaBusy = true;
    try {
      for await (const text of stream([...history, question], running.signal)) {
        answer.append(text);
        log.scrollTop = log.scrollHeight;
      }
    } catch (error) {
      if (!running.signal.aborted) log.append(problem(error));
    }
    if (answer.textContent) history.push(question, { role: "assistant", content: answer.textContent });
    else answer.remove();
    [button.textContent, running, log.ariaBusy] = ["Send", null, false];
  };
  const onsubmit = (event) => {
    event.preventDefault();
    if (running) running.abort();
    else send();
  };
  draft.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !running) onsubmit(event);
  };
  clear();
  return [
    heading("Chat", "Talk to the model as the owner", h("button", { onclick: clear }, "New chat")),
    card(null, log, h("form.row", { onsubmit }, draft, button)),
  ];
}

async function* stream(messages, signal) {
  const response = await request("POST", "/v1/chat/completions", { messages, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      if (event.choices[0]?.delta.content) yield event.choices[0].delta.content;
    }
  }
  throw new Error("The answer was cut off.");
}
