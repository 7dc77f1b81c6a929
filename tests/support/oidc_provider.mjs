// npm's oidc-provider, with its own pages for signing in. Arguments: where it is installed, a port, a redirect address.

const [module, port, redirect] = process.argv.slice(2);
const { default: Provider } = await import(module);

// As Entra ID does, it only says of "busy" and "denied" that they have too many groups, and lists them as Graph would.
const groupsOf = (sub) => (["busy", "denied"].includes(sub) ? { hasgroups: true } : { teams: ["payments"] });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "refloat", client_secret: "a-secret", redirect_uris: [redirect] }],
  pkce: { required: () => true },
  claims: { email: ["email"], teams: ["teams", "hasgroups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.test`, ...groupsOf(sub) }) }),
});
provider.use(async (context, next) => {
  if (context.method !== "POST" || context.path !== "/v1.0/me/getMemberObjects") return next();
  const token = await provider.AccessToken.find(context.get("Authorization").replace("Bearer ", ""));
  if (token?.accountId === "busy") context.body = { value: Array.from({ length: 300 }, (_, number) => `team-${number}`) };
  else context.status = 403;
});
provider.listen(port, "127.0.0.1");
