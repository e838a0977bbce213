/** An `import` of this module runs its lazy getters, which load all of `fetch`: 20 ms of Pi's start-up. */
export const http = process.getBuiltinModule("node:http");
