// Cloudflare Think, with one Durable Object for each task. README.md gives the reasons for each setting.
import { createOpenAI } from "@ai-sdk/openai";
import { Think, type TurnConfig } from "@cloudflare/think";
import { routeAgentRequest } from "agents";
import { type LanguageModel, type ToolSet, tool } from "ai";
import { MAX_STEPS, MODEL, SYSTEM, TOOL } from "../speed/agent.ts";
import { readPage, SCHEMA } from "./tool.ts";

interface Env extends Cloudflare.Env {
  OPENAI_BASE_URL: string;
  OPENAI_API_KEY: string;
  TOOL_URL: string;
}

/** Named as the class in wrangler.toml, whose bindings every contender on workerd runs under. */
export class Task extends Think<Env> {
  override maxSteps = MAX_STEPS;
  override includeMcpTools = false;

  override getModel(): LanguageModel {
    return createOpenAI({ baseURL: this.env.OPENAI_BASE_URL, apiKey: this.env.OPENAI_API_KEY }).chat(MODEL);
  }

  override getSystemPrompt(): string {
    return SYSTEM;
  }

  override getTools(): ToolSet {
    const { name, description } = TOOL;
    return { [name]: tool({ description, inputSchema: SCHEMA, execute: (args) => readPage(this.env.TOOL_URL, args) }) };
  }

  /** Keeps Think's workspace tools, and its paragraph about them, out of the prompt. */
  override beforeTurn(): TurnConfig {
    return { activeTools: [TOOL.name], instructions: SYSTEM };
  }

  override async onRequest(request: Request): Promise<Response> {
    const result = await this.runTurn({ input: await request.text() });
    if (result.status !== "completed") return Response.json(result, { status: 500 });
    return new Response(result.message?.parts.findLast(({ type }) => type === "text")?.text);
  }
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    return (await routeAgentRequest(request, env)) ?? new Response("Not found", { status: 404 });
  },
};
