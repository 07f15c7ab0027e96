// Loaded on first use. Importing the package itself in that way would bundle all of it.
export { EncryptJWT, jwtDecrypt, jwtVerify, SignJWT } from "jose";
