import type { VNode } from "preact";
import type { InboxItem } from "../../client/types.ts";
import { PEOPLE_KINDS } from "../../src/definitions/api/pending-kinds.ts";
import { useGet } from "../common/loading.ts";
import type { Place } from "../common/router.ts";
import type { Page } from "../common/session.ts";
import { PendingList } from "../pending/list.tsx";
import { Takeovers, useTakeovers } from "../pending/takeovers.tsx";
import { Filter, Header, Pager } from "../ui/parts.tsx";
import { Empty, NoMatch, When } from "../ui/states.tsx";

/** Each card reads its own task. As one is settled, the next in the queue joins the page. */
const CARDS = 10;

export function Inbox({ query }: Place): VNode {
  const page = useGet<Page<InboxItem>>("/v1/pending", { kind: query.kind, cursor: query.cursor, limit: CARDS }, 3000);
  const held = useTakeovers(query);
  const isEmpty = page.value?.data.length === 0 && !held.value?.data.length;
  return (
    <div class="narrow stack">
      <Header title="Inbox">
        <span class="push">
          <Filter name="kind" query={query} options={[...PEOPLE_KINDS]} />
        </span>
      </Header>
      <Takeovers page={held} query={query} />
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            <PendingList items={data} onSettled={page.reload} />
            {isEmpty && (query.kind || query.cursor) && <NoMatch view="inbox" />}
            {isEmpty && !query.kind && !query.cursor && (
              <Empty title="Nothing is waiting">
                Give a tool <code>approval: true</code>, and its calls will wait here for a person.
              </Empty>
            )}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
    </div>
  );
}
