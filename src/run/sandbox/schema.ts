import Type, { type Static } from "typebox";
import { Closed } from "../../support/validator.ts";
import { Charges, Count, Text } from "../config/fields.ts";

const Image = Type.Optional(Type.String({ pattern: "^\\w\\S*$", errorMessage: "must be the name of an image" }));

export const SandboxSettings = Closed({
  provider: Type.Optional(Type.Enum(["bubblewrap", "docker", "podman", "modal"])),
  images: Type.Optional(Closed({ python: Image, javascript: Image, shell: Image })),
  mounts: Type.Optional(Type.Array(Text)),
  environment: Type.Optional(Type.Array(Text)),
  limits: Type.Optional(
    Closed({
      memoryMb: Count,
      cpus: Count,
      processes: Count,
      diskMb: Count,
      streamBytes: Count,
      files: Type.Optional(Type.Integer({ minimum: 1, maximum: 10_000 })),
      // A step's files are held in memory until they are stored.
      fileBytes: Type.Optional(Type.Integer({ minimum: 1, maximum: 2 ** 31 })),
    }),
  ),
  charges: Type.Optional(Charges),
});
export type SandboxSettings = Static<typeof SandboxSettings>;
