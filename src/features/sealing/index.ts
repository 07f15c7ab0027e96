import { reseal } from "../../adapters/access/reseal.ts";
import type { Feature } from "../../runtime/ports/feature.ts";

export const sealing: Feature = {
  cron: [
    {
      name: "sealing",
      calls: 3,
      async run({ db, settings: { keys } }) {
        if (keys.ok && keys.value[1] !== undefined) await reseal(db, keys.value);
      },
    },
  ],
};
