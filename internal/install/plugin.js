// Written by `cordon install opencode`, and removed by `cordon uninstall opencode`.
// It hands each shell command to cordon, and lets none run if that fails.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { resolve } from "node:path"

const hook = HOOK
const inBox = existsSync(BOX_PROGRAM)

const ask = (call) =>
  new Promise((answer, fail) => {
    const args = ["hook", "opencode", ...(hook.mode ? ["--mode", hook.mode] : [])]
    const child = execFile(hook.program, args, { maxBuffer: 1 << 26 }, (error, stdout, stderr) =>
      error ? fail(new Error(`cordon did not let the command run: ${stderr || error.message}`)) : answer(stdout),
    )
    child.stdin.on("error", () => {}) // the exit status has the cause
    child.stdin.end(JSON.stringify(call))
  })

export const Cordon = async ({ directory }) => ({
  "tool.execute.before": async (input, output) => {
    if (input.tool !== "bash" || inBox) return
    const answer = await ask({
      hook_event_name: "PreToolUse",
      session_id: input.sessionID,
      cwd: resolve(directory),
      tool_name: "Bash",
      tool_input: output.args,
    })
    if (answer.trim() === "") return
    const { permissionDecision = "allow", permissionDecisionReason, updatedInput } = JSON.parse(answer).hookSpecificOutput
    if (permissionDecision !== "allow") throw new Error(permissionDecisionReason)
    if (typeof updatedInput?.command !== "string") throw new Error("cordon's answer holds no command")
    output.args.command = updatedInput.command // in place: opencode ignores a new object
  },
})
