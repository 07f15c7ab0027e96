import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Decision, InboxItem, JsonObject, Pending, PendingDetail } from "../../client/types.ts";
import { isSleep } from "../../src/definitions/api/pending-kinds.ts";
import { hasCode, send, useAction } from "../common/actions.ts";
import { useDraft } from "../common/drafts.ts";
import { typed, words } from "../common/format.ts";
import { useLoad } from "../common/loading.ts";
import { mayOpen } from "../common/rights.ts";
import { current, go } from "../common/router.ts";
import { api, path } from "../common/session.ts";
import { Button, Link } from "../ui/controls.tsx";
import { AuthorFiles } from "../ui/files.tsx";
import { Badge, Section, Time } from "../ui/parts.tsx";
import { Problem } from "../ui/states.tsx";
import { Connect } from "./connect.tsx";
import { Context } from "./context.tsx";
import { Exhibit, isGrade } from "./exhibit.tsx";
import { type Edits, edited, type FormField, fieldOf } from "./fields.ts";
import { ValueForm } from "./value-form.tsx";

/** The user may write again while an item waits. */
const REFRESH_MS = 10_000;

type Choice = [action: Decision["action"], label: string, done: string];

const APPROVE_OR_REJECT: Choice[] = [
  ["approve", "Approve", "You approved this."],
  ["reject", "Reject", "You rejected this."],
];

const WAKE: Choice[] = [["answer", "Wake now", "You woke it."]];

const CHOICES: Record<Pending["kind"] | "grade", Choice[]> = {
  approval: APPROVE_OR_REJECT,
  review: APPROVE_OR_REJECT,
  question: [
    ["answer", "Answer", "You answered this."],
    ["reject", "Decline", "You declined to answer."],
  ],
  client_tool: [
    ["answer", "Send result", "You sent the result."],
    ["reject", "Reject", "You rejected this."],
  ],
  unknown_outcome: [
    ["answer", "It happened", "You said that it happened."],
    ["reject", "It did not", "You said that it did not happen."],
    ["retry", "Send it again", "You had it sent again."],
  ],
  handover: [
    ["approve", "Take over", "You took the conversation over."],
    ["reject", "Decline", "You left it with the agent."],
  ],
  authorization: [
    ["answer", "Try again", "You had it tried again."],
    ["reject", "Go on without it", "You let it go on without the grant."],
  ],
  timer: WAKE,
  signal: WAKE,
  grade: [
    ["approve", "Pass", "You passed this."],
    ["reject", "Fail", "You failed this."],
  ],
};

interface Typed {
  edits: Edits;
  answer: string;
  comment: string;
}

const UNTOUCHED: Typed = { edits: {}, answer: "", comment: "" };

function decisionOf(
  { kind }: Pending,
  action: Decision["action"],
  form: FormField | null,
  { edits, answer, comment }: Typed,
): Decision {
  const decision: Decision = { action, comment: comment || undefined };
  if (action === "answer") {
    if (answer.trim()) return { ...decision, value: kind === "question" ? answer : typed(answer) };
    if (kind === "question" || kind === "client_tool")
      throw new Error(kind === "question" ? "Write an answer first." : "Write the result first.");
  }
  if (action !== "approve" || !form || Object.keys(edits).length === 0) return decision;
  const value = edited(form, edits);
  return kind === "review" ? { ...decision, value } : { ...decision, args: value as JsonObject };
}

type Known = Pending & Partial<InboxItem & PendingDetail>;

function Origin({ item }: { item: Known }): VNode {
  const { task_id, root_id = task_id, agent, workflow, version, user, created_at, forked_from, eval_id } = item;
  const subject = `${agent ?? workflow}${version ? `@${version}` : ""}`;
  const isSpotCheck = item.id.startsWith("grade_spot_");
  return (
    <>
      {forked_from && (
        <p class="cause bad">
          <strong>This is a fork,</strong> a copy of{" "}
          <Link href={path`#/tasks/${forked_from.task_id}`}>another task</Link>, and no user is waiting for it.
          {item.kind === "approval" && " Approving it still makes the real call."}
        </p>
      )}
      {isSpotCheck && (
        <p class="cause busy">
          <strong>This is a spot check.</strong> The user already has this answer.
        </p>
      )}
      {(eval_id || isGrade(item)) && !isSpotCheck && (
        <p class="cause busy">
          <strong>This is a trial</strong> of an eval, and no user is waiting for it.
        </p>
      )}
      {created_at && (
        <ul class="pairs">
          <li>
            <span class="dim">User</span> {user ? <strong>{user}</strong> : <span>None</span>}
          </li>
          <li>
            <span class="dim">{agent ? "Agent" : "Workflow"}</span>{" "}
            <Link href={path`#/tasks/${root_id}`}>{subject}</Link>
          </li>
          <li>
            <span class="dim">Asked</span> <Time at={created_at} />
          </li>
        </ul>
      )}
    </>
  );
}

interface Props {
  item: Pending;
  /** Its list no longer has it. */
  isGone: boolean;
  /** Changes when its task has. */
  pulse?: number;
  onSettled(): void;
}

/** One thing that waits for a person, with all that they need to decide it. Once settled it keeps its place and its size. */
export function PendingCard({ item: listed, isGone, pulse, onSettled }: Props): VNode {
  const { id, task_id, kind } = listed;
  const route = path`/v1/tasks/${task_id}/pending/${id}`;
  const grading = isGrade(listed);
  const isForUser = kind === "question" || kind === "client_tool" || kind === "authorization";
  const action = useAction(isForUser ? ["run", "approve"] : ["approve"]);
  const [draft = UNTOUCHED, update] = useDraft<Typed>(`pending ${id}`);
  const [ended, setEnded] = useState<{ how: string; isOwn: boolean; typed: Typed }>();
  const last = useRef<PendingDetail | null>(null);
  const detail = useLoad(
    id,
    async () => (grading || ended ? last.current : api.request<PendingDetail>("GET", route)),
    ended || grading ? undefined : REFRESH_MS,
  );
  last.current = detail.value ?? null;
  const item: Known = detail.value ?? listed;
  const { tool, step, connection, args, value, message, reason, description, parameters } = item;
  const isReady = grading || Boolean(detail.value);

  const end = (how: string, isOwn: boolean): void => {
    setEnded((earlier) => (earlier && !isOwn ? earlier : { how, isOwn, typed: earlier?.typed ?? draft }));
    update(() => undefined);
  };
  const closing = [detail.error, action.error].find((error) => hasCode(error, "already_settled", "not_found"));
  useEffect(() => {
    if (action.isBusy || ended) return;
    if (closing) end(closing === detail.error || grading ? closing.message : "It is no longer waiting.", false);
    else if (grading && isGone) end("It is no longer waiting.", false);
  }, [closing, isGone, action.isBusy]);
  useEffect(() => {
    if (isReady && !ended) void detail.reload();
  }, [isGone, pulse]);

  const card = useRef<HTMLElement>(null);
  const height = useRef(0);
  if (!ended) height.current = card.current?.getBoundingClientRect().height ?? 0;
  const verdict = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => {
    if (ended?.isOwn) verdict.current?.focus({ preventScroll: true });
  }, [ended]);

  const subject = grading || kind === "question" || isSleep(kind) ? undefined : kind === "review" ? value : args;
  const form = useMemo(
    () => (subject === undefined || subject === null ? null : fieldOf(subject, parameters, parameters ?? {})),
    [subject, parameters],
  );
  const shown = ended?.typed ?? draft;
  const isOpen = action.isAllowed && !ended;
  const isApproval = kind === "approval" || kind === "review";
  const isEdited = Object.keys(shown.edits).length > 0;
  const options = kind === "question" && Array.isArray(args?.options) ? args.options.map(String) : [];
  const change = (changes: Partial<Typed>): void => update((latest = UNTOUCHED) => ({ ...latest, ...changes }));
  const onEdit = (field: string, text: string | undefined): void => {
    const { [field]: _, ...others } = shown.edits;
    change({ edits: text === undefined ? others : { ...others, [field]: text } });
  };
  const decide = async ([choice, , done]: Choice, answer: string = draft.answer): Promise<void> => {
    const body = decisionOf(item, choice, form, { ...draft, answer });
    await send("POST", route, { body }).catch(async (error: Error) => {
      if (hasCode(error, "already_settled")) await detail.reload();
      throw error;
    });
    end(done, true);
    onSettled();
    const hasTakenOver = kind === "handover" && choice === "approve";
    if (hasTakenOver && current().parts[0] === "inbox" && mayOpen("tasks")) go(path`#/tasks/${task_id}`);
  };
  const note = (field: "answer" | "comment", label: string, placeholder: string): VNode | false =>
    action.isAllowed && (
      <textarea
        aria-label={label}
        placeholder={placeholder}
        rows={1}
        value={shown[field]}
        readOnly={!isOpen}
        onInput={({ currentTarget }) => change({ [field]: currentTarget.value })}
      />
    );

  // Elsewhere the user is a customer, who must not be given the account of a member of staff.
  const mayConnect = connection !== undefined && current().parts[0] === "playground";
  const state = ended ? "settled" : isReady || detail.error ? "" : "unread";
  return (
    <article
      ref={card}
      class={`pending ${state}`}
      aria-label={`${words(kind)} ${tool ?? step ?? connection ?? ""}`}
      style={ended && isReady ? { minHeight: `${height.current}px` } : undefined}
    >
      <header class="row">
        <Badge status={kind} />
        <span class="dim push">
          {isSleep(kind) ? "wakes" : "expires"} <Time at={item.expires_at} />
        </span>
        {kind !== "question" && <h2 class="mono">{item.signal ?? tool ?? step ?? connection ?? "Start"}</h2>}
      </header>
      {isSleep(kind) && (
        <p class="text">
          {item.signal ? "It waits for this signal until" : tool || step ? "It sleeps until" : "It starts on"}{" "}
          {new Date(item.expires_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "long" })}.
        </p>
      )}
      <Origin item={item} />
      {detail.value && <Context detail={detail.value} />}
      {isReady && (message ?? reason) && (
        <Section
          title={
            kind === "approval"
              ? "Why it needs approval"
              : kind === "unknown_outcome"
                ? "What is known"
                : kind === "handover"
                  ? "Why the agent asks for a person"
                  : "Question"
          }
        >
          <p class="text">{message ?? reason}</p>
        </Section>
      )}
      {isReady && connection && (
        <Section title="What it waits for">
          <p class="text">
            The user has not connected their account{item.resource && ` at ${item.resource}`}. The task goes on when
            they have.
          </p>
          {mayConnect && !ended && (
            <Connect
              route={route}
              connection={connection}
              user={item.user ?? ""}
              action={action}
              onConnected={() => {
                end("You connected it.", true);
                onSettled();
              }}
            />
          )}
        </Section>
      )}
      {grading && value !== undefined && <Exhibit value={value} />}
      {isReady && form && (
        <Section title={kind === "review" ? "To be approved" : "Arguments"}>
          {description && <p class="text dim about">{description}</p>}
          <ValueForm field={form} edits={shown.edits} onEdit={isOpen && isApproval ? onEdit : undefined} />
        </Section>
      )}
      {item.author_id && !ended && <AuthorFiles authorId={item.author_id} taskId={item.root_id ?? task_id} />}
      {isReady && options.length > 0 && (
        <div class="row options">
          {options.map((option) => (
            <Button
              key={option}
              action={action}
              disabled={!isOpen}
              onPress={() => decide(["answer", option, `You answered: ${option}`], option)}
            >
              {option}
            </Button>
          ))}
        </div>
      )}
      {isReady &&
        !isApproval &&
        kind !== "handover" &&
        kind !== "timer" &&
        !connection &&
        note(
          "answer",
          "Answer",
          kind === "question"
            ? "Your answer"
            : `The ${kind === "signal" ? "signal's value" : "result"}, as text or JSON`,
        )}
      {isReady && !isSleep(kind) && note("comment", "Comment", grading ? "Why" : "Your reason, if you reject")}
      {!ended && !closing && (
        <Problem error={action.error ?? detail.error} retry={action.error ? undefined : detail.reload} />
      )}
      <footer class="row">
        {ended ? (
          <p ref={verdict} class={ended.isOwn ? "cause good" : "cause plain"} role="status" tabIndex={-1}>
            {ended.how}
          </p>
        ) : !isReady ? (
          !detail.error && <p class="dim">Loading…</p>
        ) : !action.isAllowed ? (
          <p class="dim">This key cannot decide it. That needs the scope {isForUser && "run or "}approve.</p>
        ) : (
          CHOICES[grading ? "grade" : kind].map((choice, index) => (
            <Button key={choice[0]} action={action} primary={index === 0 && !connection} onPress={() => decide(choice)}>
              {choice[0] === "approve" && isEdited ? "Approve as edited" : choice[1]}
            </Button>
          ))
        )}
        {isOpen && isEdited && (
          <button type="button" onClick={() => change({ edits: {} })}>
            Undo edits
          </button>
        )}
      </footer>
    </article>
  );
}
