// Holds the conversation of sdk_test.go through an official SDK, and prints the
// turns as the SDK assembled them, in the JSON of package provider.
const [modules, kind, baseURL, apiKey] = process.argv.slice(2);
const system = "Be brief.";
const prompt = "Fix <main.go> & say “done” 🙂";
const schema = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
const turns = [];

async function anthropic() {
  const client = new (require(modules + "/@anthropic-ai/sdk").Anthropic)({ baseURL, apiKey });
  const cache_control = { type: "ephemeral" };
  const messages = [{ role: "user", content: [{ type: "text", text: prompt }] }];
  for (;;) {
    const marked = structuredClone(messages);
    for (const m of marked.filter((m) => m.role == "user").slice(-2)) m.content.at(-1).cache_control = cache_control;
    const m = await client.messages.stream({
      model: "mock", max_tokens: 1000, messages: marked,
      system: [{ type: "text", text: system, cache_control }],
      tools: [{ name: "bash", description: "Runs a command.", input_schema: schema }],
    }).finalMessage();
    const blocks = m.content.map((b) =>
      b.type == "text" ? { text: b.text }
      : b.type == "tool_use" ? { call: { id: b.id, name: b.name, arguments: JSON.stringify(b.input) } }
      : { reasoning: { provider: kind, type: b.type, text: b.thinking, signature: b.signature, data: b.data } });
    turns.push({
      message: { role: m.role, blocks }, model: m.model,
      stop: { end_turn: "end", tool_use: "tools", max_tokens: "length" }[m.stop_reason],
      usage: {
        input: m.usage.input_tokens, output: m.usage.output_tokens,
        cache_read: m.usage.cache_read_input_tokens, cache_write: m.usage.cache_creation_input_tokens,
      },
    });
    if (m.stop_reason != "tool_use") return;
    const results = m.content.filter((b) => b.type == "tool_use").map((b, i) =>
      ({ type: "tool_result", tool_use_id: b.id, content: "ran " + b.id, is_error: i == 1 || undefined }));
    messages.push({ role: m.role, content: m.content }, { role: "user", content: results });
  }
}

async function openai() {
  const client = new (require(modules + "/openai").OpenAI)({ baseURL, apiKey });
  const messages = [{ role: "system", content: system }, { role: "user", content: prompt }];
  for (;;) {
    const { model, usage, choices: [choice] } = await client.chat.completions.stream({
      model: "mock", max_completion_tokens: 1000, messages, stream_options: { include_usage: true },
      tools: [{ type: "function", function: { name: "bash", description: "Runs a command.", parameters: schema } }],
    }).finalChatCompletion();
    const { role, content, tool_calls = [] } = choice.message;
    const cached = usage.prompt_tokens_details.cached_tokens;
    const calls = tool_calls.map((c) => ({ call: { id: c.id, ...c.function } }));
    turns.push({
      message: { role, blocks: [...(content ? [{ text: content }] : []), ...calls] }, model,
      stop: { stop: "end", tool_calls: "tools", length: "length" }[choice.finish_reason],
      usage: { input: usage.prompt_tokens - cached, output: usage.completion_tokens, cache_read: cached },
    });
    if (choice.finish_reason != "tool_calls") return;
    messages.push({ role, content, tool_calls }, ...tool_calls.map((c) => ({ role: "tool", tool_call_id: c.id, content: "ran " + c.id })));
  }
}

({ anthropic, openai })[kind]().then(() => console.log(JSON.stringify(turns)));
