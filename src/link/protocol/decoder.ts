import type { TEnum, TLiteral, TObject } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { ID_PATTERN } from "../base/ids.ts";

type FrameSchema = TObject<{ type: TLiteral<string> | TEnum<string[]> }>;

/** A frame, or why the text is none. `id` lets a verdict reach the request that it concerns. */
type Decoded<Frame> = ({ frame: Frame } | { fault: string }) & { id?: string };

/** Never throws. A schema is compiled when its type first arrives, as most processes see only a few. */
export function decoder<Frame>(schemas: readonly FrameSchema[]): (text: string) => Decoded<Frame> {
  const validators = new Map<unknown, () => Validator>();
  for (const schema of schemas) {
    const tag = schema.properties.type;
    let compiled: Validator | undefined;
    for (const type of "enum" in tag ? tag.enum : [tag.const]) {
      validators.set(type, () => (compiled ??= Compile(schema)));
    }
  }

  return (text) => {
    let value: { type?: unknown; id?: unknown } | null;
    try {
      value = JSON.parse(text);
    } catch {
      return { fault: "it is not JSON" };
    }
    // Checked here, since a frame whose schema has no id may carry anything under that name.
    const id = typeof value?.id === "string" && ID_PATTERN.test(value.id) ? value.id : undefined;
    const validator = validators.get(value?.type)?.();
    if (validator?.Check(value)) return { frame: value as Frame, id };
    const [error] = validator?.Errors(value) ?? [];
    return {
      fault: error ? `${error.instancePath.slice(1) || "it"} ${error.message}` : "its type is unknown",
      id,
    };
  };
}
