// The token lives in sessionStorage, which is this tab's and this port's alone.

export async function api(method, path, body) {
  let reply;
  try {
    reply = await fetch("/v1/" + path, {
      method,
      credentials: "same-origin", // a proxy in front may have a cookie of its own
      headers: { Authorization: "Bearer " + sessionStorage.getItem("token"), "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw new Error("the server does not answer\nif it has been stopped, run `cordon serve` for a new link");
  }
  const value = await reply.json().catch(() => {
    throw new Error(`the answer (status ${reply.status}) is not the server's\ncheck the proxy or tunnel in front of it`);
  });
  if (reply.ok) return value;
  throw Object.assign(new Error([value.error, value.hint].filter(Boolean).join("\n")), { status: reply.status });
}

// enter trades the code of a one-time link for a session, and takes it out of the address.
export async function enter() {
  const code = /^#code=(.*)/.exec(location.hash)?.[1];
  if (code === undefined) return;
  history.replaceState(null, "", "/");
  sessionStorage.setItem("token", (await api("POST", "sessions", { code })).token);
}
