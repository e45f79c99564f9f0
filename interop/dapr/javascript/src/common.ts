import assert from "node:assert/strict";
import { CommunicationProtocolEnum, LogLevel } from "@dapr/dapr";

export const pubsub = "pubsub";

export interface Order {
  from: string;
  answer: "success" | "retry" | "drop";
}

/** There are no defaults, so that a program never meets a sidecar by chance. */
export function variable(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set: run "make interop"`);
  return value;
}

const grpc = process.argv[2] === "grpc";

/** Options for the protocol that the first argument names. */
export const clientOptions = {
  communicationProtocol: grpc ? CommunicationProtocolEnum.GRPC : CommunicationProtocolEnum.HTTP,
  daprHost: "127.0.0.1",
  daprPort: variable(grpc ? "DAPR_GRPC_PORT" : "DAPR_HTTP_PORT"),
  logger: { level: LogLevel.Warn },
};
