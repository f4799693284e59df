#include "cli/command.h"

#define OPTIONS(...) ((const Option[]){__VA_ARGS__, {0}})

static const Option json[] = {{"json", 0, OPTION_FLAG, NULL, "Print JSON"}, {0}};
#define NAME_OPTION                                                                                \
    {                                                                                              \
        "name", 0, OPTION_TEXT, "NAME", "Name the workspace (default: a generated name)"           \
    }
#define BUDGET_OPTION                                                                              \
    {                                                                                              \
        "budget", 0, OPTION_NUMBER, "USD", "Stop model calls when they have cost this much in all" \
    }
#define SESSION_OPTION                                                                             \
    {                                                                                              \
        "session", 0, OPTION_TEXT, "ID", "Only this session, as `paddock status` lists it"         \
    }
#define TEAM_OPTION                                                                                \
    {                                                                                              \
        "team", 0, OPTION_TEXT, "TEAM", "For the operator: in this team, and not their own"        \
    }
static const Option command[] = {
    {"timeout", 0, OPTION_SECONDS, "SECONDS", "End the command after this long, with status 124"},
    {"max-output", 0, OPTION_TEXT, "SIZE", "End the command when it has printed this much"},
    {0},
};

const Option bounds_options[] = {
    {"allow", 0, OPTION_LIST, "HOST[:PORT]", "Allow a host, or *.SUFFIX; repeatable"},
    {"service", 0, OPTION_LIST, "NAME:PORT=HOSTPORT",
     "Lead NAME:PORT to a port of this machine; repeatable"},
    {"no-network", 0, OPTION_FLAG, NULL,
     "Leave out the package registries and the settings' hosts"},
    {"mount", 0, OPTION_LIST, "PATH:DEST[:rw]", "Show a folder of yours inside; repeatable"},
    {"cpus", 0, OPTION_NUMBER, "N", "Limit the CPUs (default: 2)"},
    {"memory", 0, OPTION_TEXT, "SIZE", "Limit the memory, as in 512M (default: 2G)"},
    {"disk", 0, OPTION_TEXT, "SIZE", "Limit the sandbox's own files (default: 20G)"},
    {0},
};

const Option origin_options[] = {
    {"repo", 0, OPTION_BYTES, "PATH|URL",
     "Start from this folder or remote (default: the current folder)"},
    {"branch", 0, OPTION_TEXT, "BRANCH",
     "Work on this branch, and push to it (default: paddock/NAME)"},
    {"depth", 0, OPTION_COUNT, "N", "Fetch only this many commits of a remote"},
    {"empty", 0, OPTION_FLAG, NULL, "Start with no files"},
    {"base", 0, OPTION_BYTES, "REF", "Start from exactly this commit, without uncommitted work"},
    {"env", 0, OPTION_VARIABLES, "NAME[=VALUE]",
     "Set a variable inside, or pass yours in; repeatable"},
    {"include", 0, OPTION_LIST, "PATH", "Copy in an ignored file, never to be kept; repeatable"},
    {"image", 0, OPTION_TEXT, "NAME", "Start from an image (default: this machine's tools)"},
    {"policy", 0, OPTION_JSON_FILE, "FILE", "The agent's security policy, as JSON"},
    {"dir", 0, OPTION_TEXT, "NAME", "Put the project in /workspace/NAME"},
    {"setup", 0, OPTION_LIST, "COMMAND", "Run this first, whenever the files are made; repeatable"},
    {"provider", 0, OPTION_TEXT, "NAME", "Where the sandbox comes from (default: native)"},
    {0},
};

const Option lasting_options[] = {
    NAME_OPTION,
    {"system-prompt", 0, OPTION_TEXT_FILE, "FILE", "Add this to the agent's instructions"},
    {"system-prompt-text", 0, OPTION_TEXT, "TEXT", "The same, given here", "system-prompt"},
    {"own-login", 0, OPTION_FLAG, NULL, "Sign in inside the agent, and use no key. Not metered"},
    {"idle", 0, OPTION_SECONDS, "SECONDS", "Pause after this long unused (default: 900)"},
    {"per-message", 0, OPTION_FLAG, NULL, "Give each message a fresh sandbox"},
    {"check", 0, OPTION_LIST, "COMMAND", "Prove drafts with this, after any --setup; repeatable"},
    {"require-check", 0, OPTION_FLAG, NULL, "Apply and push only what has passed a check"},
    {"push-on-exit", 0, OPTION_FLAG, NULL, "Push the draft when the workspace is removed"},
    {0},
};

static const Option agent[] = {
    {"harness", 0, OPTION_TEXT, "NAME",
     "claude-code, codex, opencode or builtin; else the first installed"},
    {"model", 0, OPTION_TEXT, "MODEL", "The model (default: the agent's own)"},
    BUDGET_OPTION,
    {0},
};

static const Option turn[] = {
    {"workspace", 'w', OPTION_TEXT, "WS", "Go on with this workspace's latest session"},
    {"session", 0, OPTION_TEXT, "ID", "With -w, go on with this session instead"},
    {"new-session", 0, OPTION_FLAG, NULL, "With -w, start another session beside it"},
    {"ask", 0, OPTION_FLAG, NULL, "Have the agent ask for permission before it acts"},
    {0},
};

static const Option demand[] = {
    {"unchecked", 0, OPTION_FLAG, NULL, "Go ahead without a passed check"},
    {"require-check", 0, OPTION_FLAG, NULL,
     "Need a passed check even if no environment is approved"},
    {0},
};

static const Option environment[] = {
    {"check", 0, OPTION_LIST, "COMMAND", "set: a command that must succeed; repeatable"},
    {"setup", 0, OPTION_LIST, "COMMAND", "set: a command that installs what they need; repeatable"},
    {"input", 0, OPTION_LIST, "GLOB", "set: the only files that the setup sees; repeatable"},
    {"timeout", 0, OPTION_COUNT, "SECONDS", "set: the time limit of each check (default: 300)"},
    {"host", 0, OPTION_LIST, "HOST[:PORT]", "set: a host that they may reach; repeatable"},
    {"variable", 0, OPTION_LIST, "NAME=VALUE", "set: a variable for every sandbox; repeatable"},
    {"agent", 0, OPTION_FLAG, NULL, "propose: have the agent work it out"},
    {"id", 0, OPTION_TEXT, "ID", "approve: only if the proposal is still this one"},
    {0},
};

#define STATUSES                                                                                   \
    "Streams, signals and the exit status pass through. 124 is a time-out, 125 a failure of\n"     \
    "Paddock's own, 126 and 127 are as in a shell, and 128+N is signal N."

const Command commands[] = {
    {
        .name = "agent",
        .usage = "[OPTIONS] MESSAGE",
        .summary = "Have an agent work on this project in a sandbox",
        .details = "What it changes is kept as a draft, and your folder stays as it is until\n"
                   "`paddock apply`. Ctrl-C stops the turn and keeps the work so far.\n"
                   "A MESSAGE of - is read from stdin. If a check follows, the status is verify's.",
        .example = "paddock agent \"Fix the failing test\"",
        .run = run_agent,
        .least_arguments = 1,
        .most_arguments = 1,
        .options = {turn,
                    OPTIONS({"attach", 0, OPTION_ATTACHMENTS, "FILE",
                             "Send a file with the message; repeatable", "attachments"}),
                    agent, lasting_options, origin_options, bounds_options, json},
    },
    {
        .name = "attach",
        .usage = "[OPTIONS] [-- ARGUMENTS]",
        .summary = "Work in the agent's own terminal interface, in a sandbox",
        .details = "It goes on if you close the terminal or press Ctrl-Z, and -w brings it back.\n"
                   "When it exits, its work joins the draft. ARGUMENTS are the agent's.",
        .example = "paddock attach --harness codex",
        .run = run_attach,
        .options = {turn, agent, lasting_options, origin_options, bounds_options},
        .passes_arguments = true,
    },
    {
        .name = "answer",
        .usage = "[WS] TEXT",
        .summary = "Reply to what an agent is waiting for",
        .details = "For a permission: yes, no, or no with a reason after it.\n"
                   "For a question: anything, or an option's number.",
        .example = "paddock answer trial \"no, use the test database\"",
        .run = run_answer,
        .least_arguments = 1,
        .most_arguments = 2,
        .options = {OPTIONS(SESSION_OPTION), json},
    },
    {
        .name = "diff",
        .usage = "[WS]",
        .summary = "Show a workspace's draft as a patch",
        .details = "Files that your machine would run unasked are pointed out on stderr.",
        .example = "paddock diff > fix.patch",
        .run = run_diff,
        .most_arguments = 1,
        .options = {OPTIONS({"turn", 0, OPTION_COUNT, "N",
                             "Only what turn N changed, counting from 1"}),
                    json},
    },
    {
        .name = "env",
        .usage = "show|propose|set|approve [WS] [OPTIONS]",
        .summary = "Show, propose or approve how the project is set up and checked",
        .details = "propose reads .paddock.ini, or else the project's manifests. What it or set\n"
                   "gives runs only once it is approved.",
        .example = "paddock env set trial --setup 'npm ci' --check 'npm test'",
        .run = run_env,
        .least_arguments = 1,
        .most_arguments = 2,
        .options = {environment, json},
    },
    {
        .name = "verify",
        .usage = "[WS] [OPTIONS]",
        .summary = "Check the draft in a clean sandbox",
        .details = "The status is 0 if it passed, 1 if it failed and 3 if that is inconclusive.",
        .example = "paddock verify trial --cold",
        .run = run_verify,
        .most_arguments = 1,
        .options = {OPTIONS({"cold", 0, OPTION_FLAG, NULL, "Run the setup again, from nothing"},
                            {"repair", 0, OPTION_FLAG, NULL,
                             "If it fails, go on as after a turn, with the rounds that are left"}),
                    json},
    },
    {
        .name = "receipt",
        .usage = "[WS]",
        .summary = "Print the record of the draft's check, as Markdown",
        .example = "paddock receipt trial > receipt.md",
        .run = run_receipt,
        .most_arguments = 1,
        .options = {json},
    },
    {
        .name = "apply",
        .usage = "[WS] [OPTIONS]",
        .summary = "Merge the draft into your folder",
        .details = "Your other edits, your index and your ignored files stay as they are.\n"
                   "On a conflict nothing changes.",
        .example = "paddock apply",
        .run = run_apply,
        .most_arguments = 1,
        .options = {demand, json},
    },
    {
        .name = "push",
        .usage = "[WS] [OPTIONS]",
        .summary = "Commit the draft as you, and push its branch",
        .details =
            "It never forces. PADDOCK_GIT_TOKEN takes the place of your own git credentials.",
        .example = "paddock push trial -m \"Fix the parser\" --pr",
        .run = run_push,
        .most_arguments = 1,
        .options = {OPTIONS({"message", 'm', OPTION_TEXT, "MESSAGE", "The commit's message"},
                            {"pr", 0, OPTION_FLAG, NULL,
                             "Open a pull request, or print the link that does"},
                            {"include-uncommitted", 0, OPTION_FLAG, NULL,
                             "Also push the uncommitted work that it started from"}),
                    demand, json},
    },
    {
        .name = "sync",
        .usage = "[WS] [OPTIONS]",
        .summary = "Move a workspace onto its base branch's new tip",
        .details = "Conflicts are marked in the files, and handed to the agent.",
        .example = "paddock sync trial",
        .run = run_sync,
        .most_arguments = 1,
        .options = {OPTIONS({"no-agent", 0, OPTION_FLAG, NULL, "Leave any conflicts to you"}),
                    json},
    },
    {
        .name = "run",
        .usage = "[OPTIONS] -- COMMAND...",
        .summary = "Run one command in a throw-away sandbox",
        .details = STATUSES,
        .example = "paddock run -- make test",
        .run = run_run,
        .options = {origin_options, bounds_options, command, OPTIONS(BUDGET_OPTION)},
        .runs_program = true,
    },
    {
        .name = "new",
        .usage = "[OPTIONS]",
        .summary = "Make a workspace, and print its name",
        .example = "paddock new --name trial --base main",
        .run = run_new,
        .options = {lasting_options, agent, origin_options, bounds_options, json},
    },
    {
        .name = "exec",
        .usage = "[WS] [OPTIONS] -- COMMAND...",
        .summary = "Run one command in a workspace",
        .details = "What it leaves running in the background goes on.\n" STATUSES,
        .example = "paddock exec trial --keep -- cargo fmt",
        .run = run_exec,
        .most_arguments = 1,
        .options = {OPTIONS({"keep", 0, OPTION_FLAG, NULL, "Add what it changes to the draft"}),
                    command},
        .runs_program = true,
    },
    {
        .name = "shell",
        .usage = "[WS]",
        .summary = "Open a terminal in a workspace",
        .details = "What you change joins the draft only by `paddock keep`.",
        .example = "paddock shell trial",
        .run = run_shell,
        .most_arguments = 1,
    },
    {
        .name = "allow",
        .usage = "[WS] HOST[:PORT]",
        .summary = "Let a workspace reach one more host, at once",
        .details = "HOST is a name or *.SUFFIX. Without a PORT, ports 80 and 443 are meant.",
        .example = "paddock allow trial db.example.com:5432",
        .run = run_allow,
        .least_arguments = 1,
        .most_arguments = 2,
        .options = {json},
    },
    {
        .name = "cp",
        .usage = "SOURCE TARGET",
        .summary = "Copy a file or a folder into or out of a workspace",
        .details = "One side is WS:PATH, or :PATH for this folder's only workspace.\n"
                   "A relative PATH counts from where commands start. Any .git is left out.\n"
                   "What is copied in joins the draft only by `paddock keep`.",
        .example = "paddock cp trial:coverage/index.html .",
        .run = run_cp,
        .least_arguments = 2,
        .most_arguments = 2,
    },
    {
        .name = "keep",
        .usage = "[WS] [PATH...]",
        .summary = "Add the sandbox's changes to the draft",
        .details = "With no PATH, all but ignored files, installs, caches and build output.\n"
                   "Naming one of those keeps it. Paths count from the top of the project.",
        .example = "paddock keep trial package-lock.json",
        .run = run_keep,
        .most_arguments = MANY,
        .options = {json},
    },
    {
        .name = "drop",
        .usage = "[WS] PATH...",
        .summary = "Take changes out of the draft, and back in the sandbox",
        .details = "Paths count from the top of the project.",
        .example = "paddock drop trial README.md",
        .run = run_drop,
        .least_arguments = 1,
        .most_arguments = MANY,
        .options = {json},
    },
    {
        .name = "ls",
        .usage = "",
        .summary = "List the workspaces",
        .example = "paddock ls --json",
        .run = run_ls,
        .options = {json},
    },
    {
        .name = "status",
        .usage = "[WS]",
        .summary = "Show a workspace and its draft",
        .example = "paddock status trial",
        .run = run_status,
        .most_arguments = 1,
        .options = {json},
    },
    {
        .name = "events",
        .usage = "[WS] [OPTIONS]",
        .summary = "Show what has happened in a workspace",
        .example = "paddock events trial --after 40 --follow",
        .run = run_events,
        .most_arguments = 1,
        .options = {OPTIONS({"after", 0, OPTION_COUNT, "N", "Begin after event number N"},
                            {"follow", 'f', OPTION_FLAG, NULL, "Go on as new events come"}),
                    json},
    },
    {
        .name = "stop",
        .usage = "[WS]",
        .summary = "End the agent's turn, and keep its work so far",
        .details = "Messages that are queued are taken back.",
        .example = "paddock stop trial",
        .run = run_stop,
        .most_arguments = 1,
        .options = {OPTIONS(SESSION_OPTION), json},
    },
    {
        .name = "undo",
        .usage = "[WS]",
        .summary = "Take the last turn back: its changes, and the agent's memory of it",
        .example = "paddock undo trial",
        .run = run_undo,
        .most_arguments = 1,
        .options = {json},
    },
    {
        .name = "fork",
        .usage = "[WS] [OPTIONS]",
        .summary = "Copy a workspace with its files and sessions, and print the name",
        .example = "paddock fork trial --name bolder",
        .run = run_fork,
        .most_arguments = 1,
        .options = {OPTIONS(NAME_OPTION), json},
    },
    {
        .name = "pause",
        .usage = "[WS]",
        .summary = "Freeze a workspace's processes, and put its files on disk",
        .details = "Any message or command resumes it.",
        .example = "paddock pause trial",
        .run = run_pause,
        .most_arguments = 1,
        .options = {json},
    },
    {
        .name = "resume",
        .usage = "[WS]",
        .summary = "Let a paused workspace run again",
        .example = "paddock resume trial",
        .run = run_resume,
        .most_arguments = 1,
        .options = {json},
    },
    {
        .name = "retry",
        .usage = "[WS] [OPTIONS]",
        .summary = "Start a workspace again whose setup has failed",
        .example = "paddock retry trial --setup 'npm install'",
        .run = run_retry,
        .most_arguments = 1,
        .options = {OPTIONS(
                        {"setup", 0, OPTION_LIST, "COMMAND", "In place of its setup; repeatable"}),
                    json},
    },
    {
        .name = "rm",
        .usage = "[WS] [OPTIONS]",
        .summary = "Remove a workspace",
        .example = "paddock rm trial --force",
        .run = run_rm,
        .most_arguments = 1,
        .options = {OPTIONS({"force", 'f', OPTION_FLAG, NULL,
                             "Discard it, with any draft and whatever is running"}),
                    json},
    },
    {
        .name = "gc",
        .usage = "",
        .summary = "Give back the disk that no workspace needs",
        .example = "paddock gc",
        .run = run_gc,
        .options = {json},
    },
    {
        .name = "image",
        .usage = "ls | build [NAME] [OPTIONS] | import NAME FILE | rm NAME",
        .summary = "Make, list and remove root file systems for --image",
        .details =
            "build makes the standard image: Debian with git, build tools, Node.js and Python.\n"
            "import takes a root file system as a tar, an archive from `docker save`, or an\n"
            "OCI archive. A FILE of - is read from stdin. The options are for build.",
        .example = "paddock image build go --from standard --setup 'apt-get install -y golang'",
        .run = run_image,
        .least_arguments = 1,
        .most_arguments = 3,
        .options = {OPTIONS(
                        {"from", 0, OPTION_TEXT, "IMAGE", "Begin with this image instead"},
                        {"setup", 0, OPTION_LIST, "COMMAND", "Run this in it as root; repeatable"}),
                    bounds_options, json},
    },
    {
        .name = "serve",
        .usage = "[OPTIONS]",
        .summary = "Serve the HTTP API to a team, until Ctrl-C",
        .details =
            "Every request needs a token. The model keys in its environment are the server's.\n"
            "Each request is logged to stderr as a line of JSON.",
        .example = "paddock serve --port 8000",
        .run = run_serve,
        .options = {OPTIONS(
                        {"host", 0, OPTION_TEXT, "ADDRESS",
                         "Listen here (default: 127.0.0.1); others need TLS"},
                        {"port", 0, OPTION_COUNT, "PORT",
                         "On this port, or with 0 on any (default: 8000)"},
                        {"certificate", 0, OPTION_BYTES, "FILE", "Speak TLS, with this PEM chain"},
                        {"key", 0, OPTION_BYTES, "FILE", "And this private key"},
                        {"behind-proxy", 0, OPTION_FLAG, NULL,
                         "A proxy in front speaks TLS, at --url"},
                        {"url", 0, OPTION_TEXT, "URL", "The address that people use"}),
                    json},
    },
    {
        .name = "credits",
        .usage = "[set N|unlimited | extend [WS] | usage | ledger] [OPTIONS]",
        .summary = "Show or set the team's credits, and see what it has used",
        .details = "Use is always metered, and unlimited until an owner sets a balance.\n"
                   "extend raises the budget of a workspace that waits for that.",
        .example = "paddock credits usage --by person --csv",
        .run = run_credits,
        .most_arguments = 2,
        .options =
            {OPTIONS(
                 {"usd", 0, OPTION_NUMBER, "USD", "extend: by this much (default: as much again)"},
                 {"by", 0, OPTION_TEXT, "LIST",
                  "usage: any of day,person,workspace (default: all)"},
                 {"since", 0, OPTION_TEXT, "DAY", "usage: from this day (default: the last 30)"},
                 {"until", 0, OPTION_TEXT, "DAY", "usage: up to and including this day"},
                 {"csv", 0, OPTION_FLAG, NULL, "usage: print CSV"},
                 {"after", 0, OPTION_COUNT, "N", "ledger: the 1,000 entries after this one"},
                 TEAM_OPTION),
             json},
    },
    {
        .name = "token",
        .usage = "create [OPTIONS] | ls | revoke TOKEN|ID",
        .summary = "Make, list and revoke tokens for the server",
        .details = "create prints the token, which is stored only as a hash.",
        .example = "paddock token create --label ci",
        .run = run_token,
        .least_arguments = 1,
        .most_arguments = 2,
        .options = {OPTIONS(
                        {"user", 0, OPTION_TEXT, "USER", "create: for this person (default: you)"},
                        {"label", 0, OPTION_TEXT, "TEXT", "create: what it is for"},
                        {"expires", 0, OPTION_SECONDS, "SECONDS", "create: end it after this long"},
                        TEAM_OPTION),
                    json},
    },
    {
        .name = "user",
        .usage = "[ls | add USER [--role ROLE] | role USER ROLE | link [USER] | rm USER]",
        .summary = "Invite people to the team, and give them roles",
        .details = "Alone, it says who you are. add and link print a link that signs in once.",
        .example = "paddock user add reviewer --role viewer",
        .run = run_user,
        .most_arguments = 3,
        .options = {OPTIONS({"role", 0, OPTION_TEXT, "ROLE",
                             "add: viewer, member (the default), admin or owner"},
                            TEAM_OPTION),
                    json},
    },
    {
        .name = "team",
        .usage = "ls | add NAME",
        .summary = "List and add teams, which see nothing of each other",
        .example = "paddock team add research",
        .run = run_team,
        .least_arguments = 1,
        .most_arguments = 2,
        .options = {json},
    },
    {
        .name = "doctor",
        .usage = "",
        .summary = "Try what Paddock needs on this machine",
        .example = "paddock doctor",
        .run = run_doctor,
        .options = {OPTIONS({"apparmor", 0, OPTION_FLAG, NULL,
                             "Only print the AppArmor profile that Ubuntu 24.04 needs"}),
                    json},
    },
    {
        .name = "engine",
        .usage = "status|stop",
        .summary = "Show or stop the background engine",
        .details = "The engine starts when it is needed and ends when it is idle. Stopping it\n"
                   "ends every sandbox's processes. Their files, drafts and sessions stay.",
        .example = "paddock engine status",
        .run = run_engine,
        .least_arguments = 1,
        .most_arguments = 1,
        .options = {json},
    },
    {0},
};
