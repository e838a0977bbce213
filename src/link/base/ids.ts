const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";

/** Ids only need to be unique: everyone who can see one already holds the secret. */
export function randomId(length: number): string {
  let id = "";
  while (id.length < length) id += ALPHABET[Math.floor(Math.random() * ALPHABET.length)];
  return id;
}

/** Ids that share a prefix land side by side in the store's index, which keeps commits small. */
export function idSequence(): () => string {
  const prefix = randomId(13);
  let count = 0;
  return () => `${prefix}-${(count++).toString(36).padStart(4, "0")}`;
}

/** Any id that a client may choose. */
export const ID_PATTERN = /^[\w-]{1,64}$/;
