// npm's oidc-provider, with its own pages for signing in. Arguments: where it is installed, a port, a redirect address.

const [module, port, redirect] = process.argv.slice(2);
const { default: Provider } = await import(module);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "refloat", client_secret: "a-secret", redirect_uris: [redirect] }],
  pkce: { required: () => true },
  claims: { email: ["email"], teams: ["teams"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.test`, teams: ["payments"] }) }),
}).listen(port, "127.0.0.1");
