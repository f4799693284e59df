#include "api/handlers.h"
#include "api/operations.h"

#define PARAMS(...) ((const Param[]){__VA_ARGS__, {0}})
#define REQUIRED true
#define W "/v1/workspaces/{workspace}"

static const Param origin[] = {
    {"repo", PARAM_BYTES},         {"empty", PARAM_FLAG},
    {"base", PARAM_BYTES},         {"provider", PARAM_TEXT},
    {"env", PARAM_BYTES_LIST},     {"image", PARAM_TEXT},
    {"include", PARAM_BYTES_LIST}, {"policy", PARAM_OBJECT},
    {"branch", PARAM_TEXT},        {"depth", PARAM_COUNT},
    {"git_token", PARAM_TEXT},     {"dir", PARAM_TEXT},
    {"setup", PARAM_BYTES_LIST},   {0},
};
static const Param bounds[] = {
    {"allow", PARAM_BYTES_LIST}, {"service", PARAM_BYTES_LIST},
    {"no_network", PARAM_FLAG},  {"mount", PARAM_BYTES_LIST},
    {"cpus", PARAM_NUMBER},      {"memory", PARAM_TEXT},
    {"disk", PARAM_TEXT},        {0},
};
static const Param naming[] = {{"name", PARAM_TEXT}, {0}};
static const Param lasting[] = {
    {"name", PARAM_TEXT},        {"system_prompt", PARAM_TEXT}, {"own_login", PARAM_FLAG},
    {"idle", PARAM_SECONDS},     {"per_message", PARAM_FLAG},   {"push_on_exit", PARAM_FLAG},
    {"check", PARAM_BYTES_LIST}, {"require_check", PARAM_FLAG}, {0},
};
static const Param agent[] = {
    {"harness", PARAM_TEXT}, {"model", PARAM_TEXT}, {"budget", PARAM_NUMBER}, {0}};
static const Param session[] = {{"session", PARAM_TEXT}, {"new_session", PARAM_FLAG}, {0}};
static const Param message[] = {{"prompt", PARAM_TEXT, REQUIRED},
                                {"attachments", PARAM_LIST},
                                {"ask", PARAM_FLAG},
                                {"offer", PARAM_FLAG},
                                {0}};
static const Param demand[] = {{"unchecked", PARAM_FLAG}, {"require_check", PARAM_FLAG}, {0}};
static const Param environment[] = {
    {"check", PARAM_BYTES_LIST, REQUIRED},
    {"setup", PARAM_BYTES_LIST},
    {"input", PARAM_BYTES_LIST},
    {"timeout", PARAM_COUNT},
    {"host", PARAM_BYTES_LIST},
    {"variable", PARAM_BYTES_LIST},
    {"services", PARAM_LIST},
    {0},
};
static const Param terminal[] = {
    {"terminal", PARAM_TEXT, REQUIRED},
    {"window", PARAM_COUNT},
    {"argv", PARAM_BYTES_LIST},
    {"ask", PARAM_FLAG},
    {0},
};
static const Param command[] = {
    {"argv", PARAM_BYTES_LIST, REQUIRED},
    {"timeout", PARAM_SECONDS},
    {"max_output", PARAM_TEXT},
    {"merge_output", PARAM_FLAG},
    {"terminal", PARAM_TEXT},
    {"window", PARAM_COUNT},
    {0},
};

/* Starting from a folder reads the host, which only its owner may ask for. So does applying. */
/* clang-format off */
const Operation operations[] = {
    {"workspace.create", "POST",   "/v1/workspaces/create", ROLE_OWNER,  handle_create, {origin, bounds, lasting, agent}},
    {"workspace.list",   "GET",    "/v1/workspaces",        ROLE_VIEWER, handle_list},
    {"workspace.get",    "GET",    W,                       ROLE_VIEWER, handle_get},
    {"workspace.remove", "DELETE", W,                       ROLE_MEMBER, handle_remove, {PARAMS({"force", PARAM_FLAG})}},
    {"workspace.events", "GET",    W "/events",             ROLE_VIEWER, handle_events, {PARAMS({"after", PARAM_COUNT}, {"follow", PARAM_FLAG})}},
    {"workspace.allow",  "POST",   W "/allow",              ROLE_ADMIN,  handle_allow,  {PARAMS({"host", PARAM_TEXT, REQUIRED})}},
    {"workspace.pause",  "POST",   W "/pause",              ROLE_MEMBER, handle_pause},
    {"workspace.resume", "POST",   W "/resume",             ROLE_MEMBER, handle_resume},
    {"workspace.retry",  "POST",   W "/retry",              ROLE_MEMBER, handle_retry,  {PARAMS({"setup", PARAM_BYTES_LIST})}},
    {"workspace.fork",   "POST",   W "/fork",               ROLE_OWNER,  handle_fork,   {naming}},
    {"workspace.stop",   "POST",   W "/stop",               ROLE_MEMBER, handle_stop},

    {"task",             "POST",   "/v1/tasks",             ROLE_OWNER,  handle_task,   {origin, bounds, lasting, agent, message}},
    {"task.attach",      "POST",   "/v1/tasks/attach",      ROLE_OWNER,  handle_attach, {origin, bounds, lasting, agent, terminal}},
    {"turn.start",       "POST",   W "/prompt",             ROLE_MEMBER, handle_prompt, {agent, session, message}},
    {"turn.attach",      "POST",   W "/attach",             ROLE_MEMBER, handle_attach, {agent, session, terminal}},
    {"turn.cancel",      "POST",   W "/cancel",             ROLE_MEMBER, handle_cancel, {PARAMS({"session", PARAM_TEXT})}},
    {"turn.answer",      "POST",   W "/answer",             ROLE_MEMBER, handle_answer, {PARAMS({"text", PARAM_TEXT, REQUIRED}, {"request", PARAM_TEXT}, {"session", PARAM_TEXT})}},
    {"turn.undo",        "POST",   W "/undo",               ROLE_MEMBER, handle_undo},
    {"turn.follow",      "POST",   W "/follow",             ROLE_MEMBER, handle_follow, {PARAMS({"session", PARAM_TEXT, REQUIRED}, {"after", PARAM_COUNT, REQUIRED})}},

    {"environment.get",     "GET",  W "/environment",         ROLE_VIEWER, handle_environment},
    {"environment.set",     "PUT",  W "/environment",         ROLE_MEMBER, handle_set_environment, {environment}},
    {"environment.propose", "POST", W "/environment/propose", ROLE_MEMBER, handle_propose, {PARAMS({"agent", PARAM_FLAG})}},
    {"environment.approve", "POST", W "/environment/approve", ROLE_MEMBER, handle_approve, {PARAMS({"id", PARAM_TEXT})}},
    {"check.run",           "POST", W "/verify",              ROLE_MEMBER, handle_verify,  {PARAMS({"cold", PARAM_FLAG}, {"repair", PARAM_FLAG})}},
    {"check.get",           "GET",  W "/receipt",             ROLE_VIEWER, handle_receipt},

    {"run",              "POST",   "/v1/run",               ROLE_OWNER,  handle_run,    {origin, bounds, command, PARAMS({"budget", PARAM_NUMBER})}},
    {"exec",             "POST",   W "/exec",               ROLE_MEMBER, handle_exec,   {command, PARAMS({"keep", PARAM_FLAG}, {"is_shell", PARAM_FLAG})}},
    {"copy.in",          "PUT",    W "/archive",            ROLE_MEMBER, handle_copy_in,  {PARAMS({"path", PARAM_BYTES, REQUIRED}, {"name", PARAM_BYTES, REQUIRED})}},
    {"copy.out",         "GET",    W "/archive",            ROLE_MEMBER, handle_copy_out, {PARAMS({"path", PARAM_BYTES, REQUIRED})}},

    {"draft.diff",       "GET",    W "/diff",               ROLE_VIEWER, handle_diff,   {PARAMS({"turn", PARAM_COUNT})}},
    {"draft.keep",       "POST",   W "/keep",               ROLE_MEMBER, handle_keep,   {PARAMS({"paths", PARAM_BYTES_LIST})}},
    {"draft.drop",       "POST",   W "/drop",               ROLE_MEMBER, handle_drop,   {PARAMS({"paths", PARAM_BYTES_LIST, REQUIRED})}},
    {"draft.apply",      "POST",   W "/apply",              ROLE_OWNER,  handle_apply,  {demand}},
    {"draft.push",       "POST",   W "/push",               ROLE_MEMBER, handle_push,
     {demand, PARAMS({"message", PARAM_TEXT}, {"pr", PARAM_FLAG}, {"include_uncommitted", PARAM_FLAG}, {"git_token", PARAM_TEXT})}},
    {"workspace.sync",   "POST",   W "/sync",               ROLE_MEMBER, handle_sync,
     {PARAMS({"no_agent", PARAM_FLAG}, {"git_token", PARAM_TEXT})}},

    {"image.list",       "GET",    "/v1/images",            ROLE_VIEWER, handle_image_list},
    {"image.import",     "PUT",    "/v1/images/{name}",     ROLE_OWNER,  handle_image_import,
     {PARAMS({"name", PARAM_TEXT, REQUIRED})}},
    {"image.build",      "POST",   "/v1/images",            ROLE_OWNER,  handle_image_build,
     {naming, bounds, PARAMS({"from", PARAM_TEXT}, {"setup", PARAM_BYTES_LIST})}},
    {"image.remove",     "DELETE", "/v1/images/{name}",     ROLE_OWNER,  handle_image_remove,
     {PARAMS({"name", PARAM_TEXT, REQUIRED})}},
    {"harness.list",     "GET",    "/v1/harnesses",         ROLE_VIEWER, handle_harnesses},
    {"doctor",           "POST",   "/v1/doctor",            ROLE_OWNER,  handle_doctor},
    {"gc",               "POST",   "/v1/gc",                ROLE_OWNER,  handle_gc},
    {"engine.status",    "GET",    "/v1/engine",            ROLE_OWNER,  handle_engine_status, .skips_settings = true},
    {"engine.stop",      "POST",   "/v1/engine/stop",       ROLE_OWNER,  handle_engine_stop,   .skips_settings = true},
    {0},
};
/* clang-format on */
