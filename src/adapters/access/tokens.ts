import type { KeyCaller, TaskTokenCaller, UserTokenCaller } from "./caller.ts";
import { deriveKey } from "./derive.ts";

/** The same arguments give the same token, which is how a repeated request gets the same answer. */
export async function signTaskToken(
  secretsKey: string,
  issuer: KeyCaller,
  taskId: string,
  expiresAt: number,
): Promise<string> {
  const { SignJWT } = await import("./jose.ts");
  return new SignJWT({ tenant: issuer.tenant, key_id: issuer.key_id })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(taskId)
    .setExpirationTime(Math.floor(expiresAt / 1000))
    .sign(deriveKey(secretsKey, "task-token"));
}

export async function readTaskToken(secretsKey: string, token: string): Promise<TaskTokenCaller | undefined> {
  const { jwtVerify } = await import("./jose.ts");
  try {
    const { payload } = await jwtVerify<{ tenant: string; key_id: string; sub: string }>(
      token,
      deriveKey(secretsKey, "task-token"),
      { algorithms: ["HS256"], currentDate: new Date(Date.now()) },
    );
    return { kind: "task_token", key_id: payload.key_id, tenant: payload.tenant, task_id: payload.sub };
  } catch {
    return undefined;
  }
}

/** It is encrypted, since its metadata is the host's and not for the browser to read. */
export async function sealUserToken(
  secretsKey: string,
  holder: Omit<UserTokenCaller, "kind">,
  expiresAt: number,
): Promise<string> {
  const { EncryptJWT } = await import("./jose.ts");
  return new EncryptJWT({ holder })
    .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
    .setExpirationTime(Math.floor(expiresAt / 1000))
    .encrypt(deriveKey(secretsKey, "user-token"));
}

export async function readUserToken(secretsKey: string, token: string): Promise<UserTokenCaller | undefined> {
  const { jwtDecrypt } = await import("./jose.ts");
  try {
    const { payload } = await jwtDecrypt<{ holder: Omit<UserTokenCaller, "kind"> }>(
      token,
      deriveKey(secretsKey, "user-token"),
      {
        keyManagementAlgorithms: ["dir"],
        currentDate: new Date(Date.now()),
      },
    );
    return { ...payload.holder, kind: "user_token" };
  } catch {
    return undefined;
  }
}
