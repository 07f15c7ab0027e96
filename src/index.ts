import { createReins } from "./reins.ts";

const { worker, Task } = createReins();

export { Task };
export default worker;
