import { effect } from "@preact/signals";
import { Compass, Fence, LogOut, Moon, Sun, SunMoon, WifiOff } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";

import { call, isSignedOut } from "./api/client";
import { isCutOff } from "./api/stream";
import { Board } from "./board/board";
import { NewWorkspace } from "./board/new-workspace";
import { Projects } from "./board/projects";
import { useLoaded, useTitle } from "./lib/hooks";
import { me, refreshMe } from "./lib/me";
import { address } from "./lib/router";
import { stored } from "./lib/stored";
import { Team } from "./team/team";
import { Ask } from "./ui/dialog";
import { Empty, Loaded, Problem } from "./ui/states";
import { outbox } from "./workspace/outbox";
import { WorkspacePage } from "./workspace/page";

// src/server/front/pages.c lists the same addresses.
const ROUTES: [RegExp, (...parts: string[]) => VNode][] = [
  [/^\/$/, () => <Board />],
  [/^\/new\/?$/, () => <NewWorkspace />],
  [/^\/projects\/?$/, () => <Projects />],
  [/^\/team\/?(|tokens|keys|hosts|audit|credits)$/, (view) => <Team view={view} />],
  [
    /^\/w\/([\w.-]+)\/?(|changes|terminal|checks)$/,
    (name, view) => <WorkspacePage key={name} name={name} view={view} />,
  ],
];

const SECTIONS: [string, string, RegExp][] = [
  ["/", "Workspaces", /^\/($|new|w\/)/],
  ["/projects", "Projects", /^\/projects/],
  ["/team", "Team", /^\/team/],
];

const THEMES = {
  system: { icon: SunMoon, next: "dark" },
  dark: { icon: Moon, next: "light" },
  light: { icon: Sun, next: "system" },
} as const;

const theme = stored<keyof typeof THEMES>("theme", "system");
effect(() => void (document.documentElement.dataset.theme = theme.value));

async function signOut(): Promise<void> {
  await call("DELETE", "/tokens/current");
  isSignedOut.value = true;
}

function Bar(): VNode {
  const { icon: ThemeIcon, next } = THEMES[theme.value];
  const { user, role, team } = me.value!;
  return (
    <header class="bar">
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <a class="brand" href="/" aria-label="Paddock">
        <Fence /> <span>Paddock</span>
      </a>
      <nav aria-label="Sections">
        {SECTIONS.map(([href, text, pattern]) => (
          <a key={href} href={href} aria-current={pattern.test(address.value.pathname) && "true"}>
            {text}
          </a>
        ))}
      </nav>
      <span class="who" title={`Signed in as ${user}, in the team ${team}`}>
        {user} <span class="quiet">{role}</span>
      </span>
      <button
        class="icon"
        aria-label={`Theme: ${theme.value}. Change to ${next}`}
        title={`Theme: ${theme.value}`}
        onClick={() => (theme.value = next)}
      >
        <ThemeIcon />
      </button>
      <Ask
        button={<LogOut />}
        class="icon"
        label="Sign out"
        title="Sign out of this browser?"
        verb="Sign out"
        submit={signOut}
      >
        <p>
          To come back you will need <code>paddock open</code>, or a link from a browser where you
          are signed in. Agents go on with their work.
        </p>
      </Ask>
    </header>
  );
}

function Nowhere(): VNode {
  useTitle("Not found");
  return (
    <Empty
      icon={Compass}
      title="There is no such page"
      actions={<a href="/">See the workspaces</a>}
    >
      Check the address.
    </Empty>
  );
}

function SignedOut(): VNode {
  useTitle("Signed out");
  return (
    <main>
      <Empty icon={LogOut} title="You are signed out">
        Run <code>paddock open</code>, or open a sign-in link. What you were typing is kept.
      </Empty>
    </main>
  );
}

function Guarded({ children }: { children: ComponentChildren }): VNode {
  const [error] = useErrorBoundary((cause) => console.error(cause)) as [Error?, ...unknown[]];
  if (!error) return <>{children}</>;
  return (
    <div class="page">
      <Problem error={`this view has failed: ${error.message}`} retry={() => location.reload()} />
    </div>
  );
}

function Main(): VNode {
  const path = address.value.pathname;
  const element = useRef<HTMLElement>(null);
  // The link that led here may have gone with the last view, and the focus with it.
  useEffect(() => {
    if (history.length > 1 && document.activeElement === document.body) element.current!.focus();
  }, [path]);
  const [pattern, view] = ROUTES.find(([each]) => each.test(path)) ?? [/^/, () => <Nowhere />];
  return (
    <main id="main" tabIndex={-1} ref={element}>
      <Guarded key={path.split("/", 3).join("/")}>{view(...pattern.exec(path)!.slice(1))}</Guarded>
    </main>
  );
}

async function start(): Promise<true> {
  await refreshMe();
  await outbox.resume();
  return true;
}

export function App(): VNode {
  const started = useLoaded(start);
  if (isSignedOut.value) return <SignedOut />;
  return (
    <Loaded resource={started} what="Paddock">
      {() => (
        <>
          <Bar />
          <div role="status">
            {isCutOff.value && (
              <p class="cut-off">
                <WifiOff /> The connection is lost. Work goes on, and this page will catch up.
              </p>
            )}
          </div>
          <Main />
        </>
      )}
    </Loaded>
  );
}
