import { Compile } from "typebox/compile";
import { Machine } from "../protocol/values.ts";

const machineSchema = Compile(Machine);

export function isMachine(name: string): boolean {
  return machineSchema.Check(name);
}

/** Splits `machine/name`. A name may hold slashes of its own; an address without any has the machine "". */
export function splitAddress(address: string): { machine: string; name: string } {
  const slash = address.indexOf("/");
  return { machine: address.slice(0, Math.max(0, slash)), name: address.slice(slash + 1) };
}
