import { expect, test } from "bun:test";
import { parseAddress } from "../../src/store/postgres/address.ts";

const attempts = (place) =>
  parseAddress(`postgres://${place}`).connectionStrings.map((url) => new URL(url).searchParams.get("sslmode"));

test.each([
  "localhost/db",
  "postgres:5432/db",
  "127.0.0.1/db",
  "[::1]/db",
  "10.1.2.3/db",
  "172.31.0.1/db",
  "192.168.1.9/db",
  "100.100.1.1/db",
  "[fd7a::1]/db",
  "pg.default.svc.cluster.local/db",
  "host.docker.INTERNAL/db",
  "%2Frun%2Fpg.d/db",
  "db.example.com/db?host=/run/pg.d",
])("%s is private, and may do without TLS", (place) => {
  expect(attempts(place)).toEqual(["no-verify", "disable"]);
});

test.each([
  "db.example.com/db",
  "db.internal.example.com/db",
  "10.0.0.1.example.com/db",
  "203.0.113.7/db",
  "172.32.0.1/db",
  "[2001:db8::1]/db",
  "localhost/db?host=db.example.com",
])("%s must prove its name", (place) => {
  expect(attempts(place)).toEqual(["verify-full"]);
});
