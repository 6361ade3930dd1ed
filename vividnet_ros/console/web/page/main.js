// The page's entry point. It loads the views, switches between them, and shows the robot's health.

import { $, onSubmit, say, toast } from "./dom.js";
import { followStatus, events, refresh, robot, useToken } from "./robot.js";
import "./live.js";
import "./lessons.js";
import "./memory.js";
import "./whereabouts.js";
import "./knowledge.js";
import "./query.js";

// The camera counts as stopped after this many seconds without a frame. A shorter time would warn about slow cameras.
const SILENCE_S = 2;
// What stops working without each node.
const EFFECT_IF_MISSING = {
  perception: "nothing is seen",
  memory: "nothing is remembered",
  physics: "nothing can be predicted",
  meta_learning: "nothing can be taught",
  query: "no query can run",
};

/** Shows the view that the URL's fragment names. A token in the fragment is stored, and removed from the URL. */
function route() {
  if (location.hash.startsWith("#token=")) {
    useToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#live");
  }
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.setAttribute("aria-current", link === current ? "page" : "false");
    $(link.hash.slice(1)).hidden = link !== current;
  }
  document.body.dataset.view = current.hash.slice(1);
  // A view's name is also an element's id, which the browser has just scrolled to.
  scrollTo(0, 0);
}

/** Returns the warning banner's text, which is empty if all is well. */
function describeFaults() {
  if (robot.link === "down") return "The console's server does not answer. Trying again…";
  if (robot.missing.length === Object.keys(EFFECT_IF_MISSING).length) {
    return `No nodes are running in ${robot.namespace}. If they should be, check the namespace and ROS_DOMAIN_ID. Waiting for them…`;
  }
  const faults = robot.missing.map((name) => `The ${name} node is not running, so ${EFFECT_IF_MISSING[name]}.`);
  if (!robot.missing.includes("perception")) {
    if (robot.silence === null) faults.push("No frame has come from the camera yet.");
    else if (robot.silence > SILENCE_S) faults.push("The camera has stopped sending frames.");
  }
  return faults.join(" ");
}

events.addEventListener("status", () => {
  const locked = robot.link === "locked", text = locked ? "" : describeFaults(), count = robot.questions.length;
  $("gate").hidden = !locked;
  $("trouble").hidden = !text;
  say($("trouble"), text && `⚠ ${text}`);
  $("health").className = text || locked ? "bad" : "good";
  say($("health"), locked ? "✕ Locked" : text ? "✕ Needs attention" : `● ${robot.namespace} is running`);
  $("waiting").hidden = !count;
  say($("waiting"), `${count} ?`);
  document.title = count ? `(${count}) VividNet` : "VividNet";
  for (const id of ["camera", "mind"]) $(id).classList.toggle("stale", robot.link !== "up" || robot.silence > SILENCE_S);
});

onSubmit($("gate"), async () => {
  useToken($("token").value);
  await refresh();
  if (robot.link === "locked") toast("That is not the token.", true);
});
addEventListener("hashchange", route);
route();
followStatus();
