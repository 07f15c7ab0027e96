// Defines <reins-chat>.

import { render } from "preact";
import { Chat } from "./chat.ts";
import { Refusal } from "./server.ts";
import styles from "./styles.css";
import { Sync } from "./sync.ts";
import { View } from "./view.tsx";
import { wordsFor } from "./words.ts";

/** A module has no `currentScript`, but a stack trace begins with its address. */
const SCRIPT =
  (document.currentScript as HTMLScriptElement | null)?.src || /https?:\/\/[^\s)]+/.exec(new Error().stack ?? "")?.[0];

/** The callback of a grant sends the browser back with a code, which must not stay in the address. */
function takeGrantCode(): string | undefined {
  const code = /^#reins_grant=(\w+)$/.exec(location.hash)?.[1];
  if (code) history.replaceState(history.state, "", location.href.split("#")[0]);
  return code;
}

class ReinsChat extends HTMLElement {
  static observedAttributes = ["agent", "url", "token", "token-url", "lang", "heading", "greeting"];
  readonly #root = this.attachShadow({ mode: "open" });
  #open: { name: string; chat: Chat; sync: Sync } | undefined;
  /** Unlike `isConnected`, it is false while an upgrade reports the first attributes. */
  #isLive = false;

  constructor() {
    super();
    // A page's Content-Security-Policy would refuse a <style>, and allows this.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    this.#root.adoptedStyleSheets = [sheet];
  }

  get token(): string {
    return this.getAttribute("token") ?? "";
  }

  set token(token: string | null | undefined) {
    this.setAttribute("token", token ?? "");
  }

  connectedCallback(): void {
    // A token that the page set before this script ran hides the accessor.
    if (Object.hasOwn(this, "token")) {
      const { token } = this;
      Reflect.deleteProperty(this, "token");
      this.token = token;
    }
    this.#isLive = true;
    this.#connect();
  }

  disconnectedCallback(): void {
    this.#isLive = false;
    this.#open?.sync.end();
  }

  attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    if (!this.#isLive || before === now) return;
    if (name === "agent" || name === "url") this.#connect();
    else if (name === "token") this.#open?.sync.tokenChanged();
    else if (name === "token-url") this.#open?.sync.wake();
    else this.#draw();
  }

  #connect(): void {
    const agent = this.getAttribute("agent");
    const given = this.getAttribute("url")?.replace(/\/*$/, "/");
    const url = (given ? new URL(given, document.baseURI) : new URL(".", SCRIPT)).href;
    const name = `${url} ${agent}`;
    if (this.#open?.name !== name) {
      this.#open?.sync.end();
      this.#open = agent ? this.#begin(name, url, agent) : undefined;
    }
    this.#draw();
    this.#open?.sync.tokenChanged();
  }

  #begin(name: string, url: string, agent: string): { name: string; chat: Chat; sync: Sync } {
    const chat = new Chat(name);
    const tell = (type: string, detail?: object): boolean =>
      this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
    const sync = new Sync(chat, {
      url,
      agent,
      token: () => this.token,
      onTool: (call) => tell("reins-tool", call),
      renewToken: async () => {
        const [source, old] = [this.getAttribute("token-url"), this.token];
        if (!source) return void tell("reins-token");
        const response = await fetch(source, { method: "POST" });
        if (!response.ok) throw new Refusal(response.status, "no_token", `${source} answered ${response.status}`);
        const { token } = await response.json();
        if (typeof token !== "string") throw new Error(`${source} must answer with {"token": "…"}`);
        if (this.token === old) this.token = token;
      },
    });
    const code = takeGrantCode();
    if (code) chat.add({ kind: "grant", code });
    chat.onJob = () => this.#isLive && sync.wake();
    return { name, chat, sync };
  }

  #draw(): void {
    const language = this.closest("[lang]")?.getAttribute("lang") || navigator.language;
    const [heading, greeting] = ["heading", "greeting"].map((name) => this.getAttribute(name) ?? undefined);
    const open = this.#open;
    render(
      open && (
        <View key={open.name} chat={open.chat} words={wordsFor(language)} heading={heading} greeting={greeting} />
      ),
      this.#root,
    );
  }
}

if (!customElements.get("reins-chat")) customElements.define("reins-chat", ReinsChat);
