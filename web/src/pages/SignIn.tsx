import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { cache } from "../api/cache";
import { answer, api, token } from "../api/client";
import { Input } from "../ui/Fields";
import { Failure } from "../ui/Notice";
import { useTitle } from "../ui/Page";

async function signIn(typed: string) {
  if (!/^[!-~]+$/.test(typed)) throw new Error("A token is one word of ASCII characters");
  token.set(typed);
  try {
    await answer(api.GET("/api/v1/server"));
  } catch (error) {
    token.set("");
    throw error;
  }
  await cache.resetQueries();
}

export function SignIn() {
  const [typed, setTyped] = useState("");
  const attempt = useMutation({ mutationFn: signIn });
  useTitle("Sign in");
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(typed.trim());
        }}
      >
        <h1 className="brand">
          <img src="logo.svg" alt="" />
          Sign in to lakepipe
        </h1>
        <Input
          label="Token"
          type="password"
          autoComplete="current-password"
          autoFocus
          required
          value={typed}
          onChange={setTyped}
        />
        <Failure error={attempt.error} />
        <button className="primary" disabled={attempt.isPending}>
          Sign in
        </button>
        <p className="muted">
          Tokens are in the server’s <code>--token-file</code>. Yours is kept until this tab closes.
        </p>
      </form>
    </main>
  );
}
