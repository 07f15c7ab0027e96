export { checkSchema } from "./schema/check.ts";
export { decodeNested } from "./schema/decode.ts";
export { validate } from "./schema/validate.ts";
