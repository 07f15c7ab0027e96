// The agent that every contender is given. The peers' servers import it too, so it imports nothing.
const SYSTEM_CHARS = 2100 * 4;
const RESULT_CHARS = 2000;

function prose(sentence: string, length: number): string {
  return sentence.repeat(Math.ceil(length / sentence.length)).slice(0, length);
}

export const MODEL = "stand-in";
export const MAX_STEPS = 100;
export const SYSTEM = prose("Read each page of the report in order, and keep every figure exact. ", SYSTEM_CHARS);
export const TOOL = {
  name: "read_page",
  description: "Read one page of the report.",
  parameters: { type: "object", properties: { page: { type: "integer" } }, required: ["page"] },
};
/** What the tool answers. */
export const PAGE = prose("Sales rose in the north and held steady in the south. ", RESULT_CHARS);
