import { isIP } from "node:net";
import { outputOf } from "./program.mjs";

const NEW_CERTIFICATE = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split(" ");

/** Makes a private CA and has it certify `hostName`. Gives a server's `tls` options and the CA's file. */
export async function privateCertificate(box, hostName) {
  const kind = isIP(hostName) ? "IP" : "DNS";
  await outputOf(box, [...NEW_CERTIFICATE, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"]);
  await outputOf(box, [
    ...NEW_CERTIFICATE,
    ...["-CA", "ca.pem", "-CAkey", "ca.key", "-subj", `/CN=${hostName}`, "-keyout", "host.key", "-out", "host.pem"],
    ...["-addext", `subjectAltName=${kind}:${hostName}`, "-addext", "basicConstraints=critical,CA:FALSE"],
  ]);
  return { tls: { key: box.read("host.key"), cert: box.read("host.pem") }, caFile: box.path("ca.pem") };
}
