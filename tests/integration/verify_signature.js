// Checks a request with the Standard Webhooks makers' own library. Exits 1 if it is refused.
import { Webhook } from "standardwebhooks";

const [secret, body, headers] = process.argv.slice(2);
new Webhook(secret).verify(body, JSON.parse(headers));
