import { search } from "../../src/features/search/index.ts";

export { default, Task } from "./billed.ts";

search.recordEvents = undefined;
