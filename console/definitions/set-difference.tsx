import type { VNode } from "preact";
import type { LabelSet } from "../../src/definitions/api/label.ts";
import { describeMove, movesBetween } from "../common/sets.ts";
import { Section } from "../ui/parts.tsx";
import { Difference } from "./difference.tsx";

/** What will run differently: the definition itself, and all that it refers to. */
export function SetDifference({
  kind,
  name,
  from,
  to,
}: {
  kind: string;
  name: string;
  from: LabelSet | null;
  to: LabelSet;
}): VNode {
  const members = (set: LabelSet | null): string[] => (set ? [`${kind}/${name}@${set.version}`, ...set.frozen] : []);
  const moves = movesBetween(members(from), members(to));
  if (!from) return <p class="text">It is a new label, and freezes {members(to).join(", ")}.</p>;
  if (moves.length === 0) return <p>The label holds exactly this set already.</p>;
  return (
    <>
      {moves.map((move) => (
        <Section key={move.kind + move.name} title={describeMove(move)}>
          {move.from.length === 1 && move.to.length === 1 && (
            <Difference {...move} from={move.from.join()} to={move.to.join()} />
          )}
        </Section>
      ))}
    </>
  );
}
