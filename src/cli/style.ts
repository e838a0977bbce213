import { Chalk, supportsColor } from "chalk";

/** Chalk for stdout. Chalk itself turns plain in a pipe, but does not know `NO_COLOR`. */
export const style = new Chalk({ level: supportsColor && !process.env.NO_COLOR ? supportsColor.level : 0 });
