import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { plain } from "../format";
import { Notice } from "../parts";

export function SignIn(props: { refusal?: string; onToken: (token: string) => void }): VNode {
  const [typed, setTyped] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    props.onToken(typed.trim());
  };
  return (
    <form class="sign-in" onSubmit={submit}>
      <h1>DSec</h1>
      {props.refusal && <Notice>{plain(props.refusal)}</Notice>}
      <p>
        Give a token, or open the link that <code>dsec dashboard</code> prints.
      </p>
      <input
        type="password"
        aria-label="Token"
        placeholder="Token"
        required
        pattern="\s*[!-~]+\s*"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <button type="submit">Sign in</button>
    </form>
  );
}
