import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Action, send } from "../common/actions.ts";
import { Button, Field } from "../ui/controls.tsx";

interface Props {
  /** The item's own. */
  route: string;
  connection: string;
  user: string;
  action: Action;
  onConnected(): void;
}

/** For a person who tries an agent as its user. The code is no draft, and is kept nowhere. */
export function Connect({ route, connection, user, action, onConnected }: Props): VNode {
  const [url, setUrl] = useState<string>();
  const [code, setCode] = useState("");
  const begin = async (): Promise<void> => {
    const link = await send<{ url: string }>("POST", `${route}/link`, { body: {} });
    setUrl(link.url);
    window.open(link.url, "_blank", "noreferrer");
  };
  const confirm = async (): Promise<void> => {
    await send("POST", "/v1/grants", { body: { code, user } });
    onConnected();
  };
  return (
    <div class="stack">
      <p class="text">
        If you connect it here, your account will serve all tasks of <strong>{user}</strong>.
      </p>
      <div class="row">
        <Button action={action} primary={!url} onPress={begin}>
          Connect {connection}
        </Button>
        {url && (
          <a href={url} target="_blank" rel="noreferrer">
            Open the sign-in page
          </a>
        )}
      </div>
      {url && (
        <>
          <Field label="The code that you are shown, or the address that you end at">
            <input value={code} autocomplete="off" onInput={({ currentTarget }) => setCode(currentTarget.value)} />
          </Field>
          <div class="row">
            <Button action={action} primary disabled={!code.trim()} onPress={confirm}>
              Confirm
            </Button>
          </div>
        </>
      )}
    </div>
  );
}
