// Apart, so that a Worker which verifies nothing does not load it.
export { jwtVerify } from "jose";
