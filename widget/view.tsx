import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { AUTHORIZE_PART } from "../src/definitions/api/chat.ts";
import type { Chat, Job } from "./chat.ts";
import { Composer } from "./composer.tsx";
import { Icon } from "./icons.tsx";
import { Message } from "./message.tsx";
import { inReadingOrder, openCall, QUESTION, textOf } from "./messages.ts";
import { naming, type Words } from "./words.ts";

const NEAR_END_PX = 40;

interface Props {
  chat: Chat;
  words: Words;
}

/** The first question that is open, which the next message answers. */
function Question({ chat, onAnswer }: { chat: Chat; onAnswer(answer: string): void }): VNode | null {
  const found = openCall(chat.history.messages, QUESTION);
  if (!found) return null;
  const [message, part] = found;
  const { question = "", options } = part.input as { question?: string; options?: unknown };
  return (
    <fieldset class="options" aria-label={question}>
      {!textOf(message).includes(question.trim()) && <p data-say={part.toolCallId}>{question}</p>}
      {(Array.isArray(options) ? options.map(String) : []).map((option, index) => (
        <button key={index} type="button" data-say={`${part.toolCallId} ${index}`} onClick={() => onAnswer(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}

/** The first grant that is asked for. */
function Connect({ chat, words, onJob }: Props & { onJob(job: Job): void }): VNode | null {
  const found = openCall(chat.history.messages, AUTHORIZE_PART);
  if (!found) return null;
  const [{ id: messageId }, part] = found;
  const item = part.toolCallId;
  const label = naming(words.connect, (part.input as { connection: string }).connection);
  const decline = (): void =>
    onJob({ kind: "result", messageId, part: { ...part, state: "output-error", errorText: "" } });
  return (
    <fieldset class="options" aria-label={label}>
      <button type="button" class="main" data-say={item} onClick={() => onJob({ kind: "link", item })}>
        {label}
      </button>
      <button type="button" onClick={decline}>
        {words.notNow}
      </button>
      {chat.link?.item === item && (
        <p data-say={chat.link.url}>
          <a href={chat.link.url} target="_blank" rel="noreferrer">
            {words.signIn}
          </a>
          <br />
          {words.pasteCode}
        </p>
      )}
    </fieldset>
  );
}

function Thumbs({ chat, words }: Props): VNode | null {
  const { messages, status, takeover } = chat.history;
  const { run, by } = messages.at(-1)?.metadata ?? {};
  if (!run || by || takeover || (status !== "completed" && status !== "stopped")) return null;
  const given = chat.scoreOf(run);
  return (
    <fieldset class="thumbs" aria-label={words.rate}>
      {(["good", "bad"] as const).map((name) => {
        const score = Number(name === "good");
        return (
          <button
            key={name}
            type="button"
            class="icon"
            aria-label={words[name]}
            title={words[name]}
            aria-pressed={given === score}
            onClick={() => given !== score && chat.add({ kind: "rating", run, score })}
          >
            <Icon name={name} />
          </button>
        );
      })}
      <span>{given === undefined ? words.rate : words.rated}</span>
    </fieldset>
  );
}

export function View({
  chat,
  words,
  heading = words.chat,
  greeting = words.greeting,
}: Props & { heading?: string; greeting?: string }): VNode {
  const [, redraw] = useState(0);
  chat.onChange = () => redraw((count) => count + 1);
  const pane = useRef<HTMLElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const voice = useRef<HTMLParagraphElement>(null);
  const scroll = useRef({ sticks: true, top: 0 }).current;
  const heard = useRef<{ userKey?: string; keys: Set<string | undefined> }>({ keys: new Set() });
  const { messages, isBusy, connection, history } = chat;

  const toEnd = (): void => {
    if (scroll.sticks) pane.current?.scrollTo(0, pane.current.scrollHeight);
  };
  useLayoutEffect(toEnd);
  useLayoutEffect(() => {
    const resizing = new ResizeObserver(toEnd);
    if (pane.current) resizing.observe(pane.current);
    return () => resizing.disconnect();
  }, []);
  // Text can arrive between our own scroll and its event, so only a move upwards lets go of the end.
  const watch = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    scroll.sticks = scrollHeight - scrollTop - clientHeight < NEAR_END_PX || (scroll.sticks && scrollTop >= scroll.top);
    scroll.top = scrollTop;
  };

  // A screen reader is told an answer once it is whole, and is not read the history that a page opens with.
  useLayoutEffect(() => {
    const isOpening = heard.current.userKey !== history.user_key;
    if (!voice.current || (isBusy && !isOpening)) return;
    const all = [...(pane.current?.querySelectorAll<HTMLElement>("[data-say]") ?? [])];
    const fresh = all.filter(({ dataset }) => !heard.current.keys.has(dataset.say));
    heard.current = { userKey: history.user_key, keys: new Set(all.map(({ dataset }) => dataset.say)) };
    if (isOpening || all.length === 0) voice.current.textContent = "";
    // biome-ignore lint/performance/useDomNodeTextContent: paragraphs and cells must not run together.
    else if (fresh.length > 0) voice.current.textContent = fresh.map(({ innerText }) => innerText).join("\n");
  }, [history, isBusy]);

  /** For a button that goes away once it is pressed, so that the keyboard's place is not lost. */
  const act = (work: () => void): void => {
    scroll.sticks = true;
    work();
    pane.current?.focus({ preventScroll: true });
  };
  const afresh = (): void => {
    chat.startAfresh();
    field.current?.focus();
  };
  return (
    <section class="chat" aria-label={heading}>
      <header>
        <strong>{heading}</strong>
        {messages.length > 0 && (
          <button type="button" onClick={afresh}>
            {words.newChat}
          </button>
        )}
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls. */}
      <section class="pane" ref={pane} tabIndex={0} aria-label={words.conversation} onScroll={watch}>
        {messages.length === 0 && chat.userKey && <p class="text">{greeting}</p>}
        <ol class="messages">
          {inReadingOrder(messages).map((message) => (
            <Message key={message.id} message={message} words={words} />
          ))}
        </ol>
        {!isBusy && !history.takeover && <Question chat={chat} onAnswer={(answer) => act(() => chat.send(answer))} />}
        {!isBusy && !history.takeover && (
          <Connect chat={chat} words={words} onJob={(job) => act(() => chat.add(job))} />
        )}
        {!isBusy && <Thumbs chat={chat} words={words} />}
        {chat.canRetry && (
          <p class="row">
            {history.status === "cancelled" && <span data-say="cancelled">{words.cancelled}</span>}
            <button type="button" onClick={() => act(() => chat.retry())}>
              {words.retry}
            </button>
          </p>
        )}
        <p class="working" role="status">
          {isBusy && !history.takeover && connection === "ok" && words.working}
        </p>
      </section>
      <p class="unseen" ref={voice} aria-live="polite" aria-atomic="true" />
      <div class="notices" role="alert">
        {chat.notices.map(({ word, name }, index) => (
          <p key={index}>{naming(words[word], name)}</p>
        ))}
        {connection !== "ok" && (
          <p class="row">
            <span>{words[connection]}</span>
            <button type="button" onClick={() => act(chat.onJob)}>
              {words.retry}
            </button>
          </p>
        )}
      </div>
      <Composer
        chat={chat}
        words={words}
        field={field}
        onSend={() => {
          scroll.sticks = true;
          chat.send();
        }}
      />
    </section>
  );
}
