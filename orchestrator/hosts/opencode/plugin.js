// agentguard's plugin for OpenCode. It hands events to `agentguard hook`, and does as that answers.
// agentguard writes this file anew when it is out of date, so edits do not last.
import { exec, execSync } from "node:child_process"

const COMMAND = "agentguard hook --host opencode"
const supervised = "AGENTGUARD_RUN" in process.env
const attended = !process.argv.includes("run")

// Export nothing else: OpenCode then skips the plugin without a word.
export const Agentguard = async ({ client, directory }) => {
  // The user's copy, the project's and that of `agentguard run` all load. The first serves.
  const served = (globalThis[Symbol.for("agentguard")] ??= new WeakSet())
  if (served.has(client)) return {}
  served.add(client)

  const conversations = new Map()
  const created = new Set()
  const options = (seconds) => ({ cwd: directory, timeout: seconds * 1000, maxBuffer: 2 ** 27 })
  const payload = (conversation, hook, input, output) =>
    JSON.stringify({ hook, directory, attended, conversation, input, output })
  const asEvent = (type, sessionID) => ({ event: { type, properties: { sessionID } } })
  const tellSupervisor = (line) => supervised && console.log(JSON.stringify(line))

  function heard(error, printed) {
    let answer
    try {
      if (error) throw error
      answer = JSON.parse(String(printed) || "{}")
    } catch (cause) {
      answer = { broken: true, warning: `[agentguard] This hook is not working. ${cause.message}` }
    }
    if (answer.warning) warn(answer.warning)
    return answer
  }

  function warn(message) {
    if (attended) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
    else console.error(message)
  }

  const ask = (conversation, hook, input, output) =>
    new Promise((resolve) => {
      const limit = options(hook === "tool.execute.after" ? 60 : 10)
      const { stdin } = exec(COMMAND, limit, (error, printed) => resolve(heard(error, printed)))
      stdin.on("error", () => {}).end(payload(conversation, hook, input, output))
    })

  // The host does not wait for events. Only a call that holds it up can answer one in time.
  function askAtOnce(conversation, input) {
    try {
      const text = payload(conversation, "event", input)
      return heard(null, execSync(COMMAND, { ...options(10), input: text, stdio: "pipe" }))
    } catch (error) {
      return heard(error)
    }
  }

  async function conversationOf(id) {
    if (!conversations.has(id)) {
      const { data } = await client.session.get({ path: { id } }).catch(() => ({}))
      const root = data?.parentID ? (await conversationOf(data.parentID)).root : id
      if (root === id) tellSupervisor({ type: "earlier_cost", cost: data?.cost })
      const news = created.delete(id) ? "session.created" : "session.resumed"
      conversations.set(id, { id, root, news })
    }
    return conversations.get(id)
  }

  // A start or a compaction is passed on where there is room for the answer.
  async function passOnNews(conversation) {
    const { id, root, news } = conversation
    conversation.news = undefined
    return news && id === root && (await ask(conversation, "event", asEvent(news, id))).context
  }

  // Without the agent's name, the message would take the conversation out of plan mode.
  function addMessage(conversation, text) {
    const { id, agent, model, variant } = conversation
    conversation.added = text
    const body = { noReply: true, agent, model, variant, parts: [{ type: "text", text }] }
    return client.session.prompt({ path: { id }, body })
  }

  // The agent stops at the end of a step, unless that step called a tool or wrote a summary.
  function onPart(conversation, part, input) {
    const isWorkers = conversation.id === conversation.root
    if (part.type === "tool") conversation.goesOnAfter = part.messageID
    if (part.type === "text" && part.time) conversation.lastWords = part.text
    if (part.type !== "step-finish") return
    if (!isWorkers) return tellSupervisor({ type: "subagent_step", part })
    if (conversation.goesOnAfter === part.messageID) return
    const { block } = askAtOnce(conversation, input)
    conversation.sentBack = Boolean(block)
    if (block) return addMessage(conversation, block)
  }

  return {
    "chat.message": async (input, { message, parts }) => {
      const conversation = await conversationOf(input.sessionID)
      if (parts[0]?.text && parts[0].text === conversation.added) return // Our own.
      const { agent, model } = message
      Object.assign(conversation, { agent, model, variant: input.variant, sentBack: false })
      const said = { parts: parts.map(({ text }) => ({ text })) }
      const news = await passOnNews(conversation)
      const { context } = await ask(conversation, "chat.message", input, said)
      conversation.interrupted = false
      const text = [news, context].filter(Boolean).join("\n\n")
      const id = `${parts.at(-1)?.id ?? "prt_"}z` // Parts are ordered by their ids.
      const place = { id, messageID: message.id, sessionID: input.sessionID }
      if (text) parts.push({ ...place, type: "text", text })
    },

    "tool.execute.before": async (input, output) => {
      const conversation = await conversationOf(input.sessionID)
      const answer = await ask(conversation, "tool.execute.before", input, output)
      if (answer.block) throw new Error(answer.block)
      // With nobody awake, a call that could not be checked does not run.
      if (answer.broken && supervised) throw new Error(answer.warning)
    },

    "tool.execute.after": async (input, result) => {
      if (!result) return
      const conversation = await conversationOf(input.sessionID)
      const shown = { output: result.output, content: result.content }
      Object.assign(result, (await ask(conversation, "tool.execute.after", input, shown)).output)
      const news = await passOnNews(conversation)
      if (news) await addMessage(conversation, news)
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.AGENTGUARD_OPENCODE_SESSION = (await conversationOf(sessionID)).root
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      const conversation = await conversationOf(sessionID)
      conversation.news = "session.compacted"
    },

    // Its input holds the provider's API key, so none of it is passed on.
    "experimental.compaction.autocontinue": async ({ sessionID }) => {
      const conversation = await conversationOf(sessionID)
      const news = await passOnNews(conversation)
      if (news) await addMessage(conversation, news)
    },

    event: async (input) => {
      const { type, properties } = input.event
      if (type === "session.created") created.add(properties.sessionID)
      const conversation = conversations.get(properties?.sessionID)
      if (!conversation) return
      if (type === "message.part.updated") return onPart(conversation, properties.part, input)
      if (type === "message.updated" && properties.info.summary === true)
        conversation.goesOnAfter = properties.info.id
      if (properties.error?.name === "MessageAbortedError") conversation.interrupted = true
      const isRetry = properties.status?.type === "retry"
      if (isRetry) tellSupervisor({ ...properties.status, sessionID: conversation.root })
      if (isRetry || type === "session.error" || type === "permission.asked")
        askAtOnce(conversation, input)
    },

    dispose: async () => {
      for (const each of conversations.values())
        if (each.id === each.root) await ask(each, "event", asEvent("session.closed", each.id))
    },
  }
}
