import { api, post } from "../api.js";
import { h } from "../dom.js";
import { field, form } from "../widgets.js";

export function signIn(entered, problem) {
  const secret = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const submit = async () => {
    await post(api`session`, { token: secret.value.split("#token=").pop().trim() });
    await entered();
  };
  const fields = form(submit, field("Token or sign-in link", secret), h("button.primary", "Sign in"));
  fields.querySelector(".fault").append(problem || "");
  document.title = "Sign in · Searoom";
  return h(
    "main.signin",
    h("img", { src: "console/icon.svg", alt: "" }),
    h("h1", "Sign in to Searoom"),
    h("div.card", fields),
    h(
      "p.muted",
      "The server prints a link when it starts.",
      h("br"),
      "For another, run ",
      h("code", "searoom tokens link USER"),
      ".",
    ),
  );
}
