#include "repo/forge.h"

#include <string.h>

#include "base/child.h"
#include "base/variables.h"

#define TOOL_TIMEOUT_MS 60000

typedef struct {
    const char *program, *word, *home, *host_variable;
    const char *const *tokens;
    const char *const *command;
    const char *branch_option, *base_option, *body_option;
    /* The page is `page` BRANCH, or `page` BRANCH `joint` BASE unless the base comes first. */
    const char *page, *joint;
    bool has_base_first;
} Forge;

/* Gitea and Forgejo have the first one's page, so it also serves for a host that we cannot tell. */
static const Forge forges[] = {
    {"gh", "github", "github.com", "GH_HOST",
     STRV("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"), STRV("pr", "create"),
     "--head=", "--base=", "--body=", "/compare/", "...", true},
    {"glab", "gitlab", "gitlab.com", "GITLAB_HOST", STRV("GITLAB_TOKEN"),
     STRV("mr", "create", "--yes"), "--source-branch=", "--target-branch=", "--description=",
     "/-/merge_requests/new?merge_request%5Bsource_branch%5D=",
     "&merge_request%5Btarget_branch%5D=", false},
};

/* An ssh port says nothing of the web's. */
static char *web_host(const Url *url)
{
    const char *colon = strrchr(url->host, ':');
    return colon && !url_is_web(url) && !strchr(colon, ']')
               ? g_strndup(url->host, (gsize)(colon - url->host))
               : g_strdup(url->host);
}

static bool is_own_host(const Forge *forge, const Remote *remote, const char *host)
{
    const char *named = variable_get(remote->access.variables, forge->host_variable);
    const char *slashes = named ? strstr(named, "://") : NULL;
    return g_strcmp0(slashes ? slashes + 3 : named, host) == 0 ||
           (!named && g_str_equal(host, forge->home));
}

static const Forge *recognize(const Remote *remote, const char *host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forges); i++)
        if (strstr(host, forges[i].word) || is_own_host(&forges[i], remote, host))
            return &forges[i];
    return NULL;
}

/* Without a token they would look for the operator's in a keyring, and they follow a redirect to
 * anywhere. So a team's push runs one only with a token, and for the host that the server trusts.
 */
static bool may_run(const Forge *forge, const Remote *remote, const char *host)
{
    return !remote_is_confined(remote) || (remote->token && is_own_host(forge, remote, host));
}

static char *page_for(const Forge *forge, const char *project, const PullRequest *request)
{
    g_autofree char *branch = g_uri_escape_string(request->branch, "/", FALSE);
    if (!request->base)
        return g_strconcat(project, forge->page, branch, NULL);
    g_autofree char *base = g_uri_escape_string(request->base, "/", FALSE);
    return g_strconcat(project, forge->page, forge->has_base_first ? base : branch, forge->joint,
                       forge->has_base_first ? branch : base, NULL);
}

/* These tools send a token in a variable to whatever host they are pointed at. So they get the one
 * that was given for this remote, or the person's own if it is for this host, or none. */
static char **environment_for(const Forge *forge, const Remote *remote, const char *host)
{
    char **environment = g_strdupv((char **)remote->access.variables);
    variables_merge(&environment, STRV("GH_PROMPT_DISABLED=1", "NO_PROMPT=1", "NO_COLOR=1"));
    for (const char *const *name = STRV(TOKEN_VARIABLE, "ANTHROPIC_API_KEY", "OPENAI_API_KEY");
         *name; name++)
        environment = g_environ_unsetenv(environment, *name);
    for (const char *const *name = forge->tokens; *name; name++) {
        if (remote->token)
            variable_set(&environment, *name, remote->token);
        else if (!is_own_host(forge, remote, host))
            environment = g_environ_unsetenv(environment, *name);
    }
    return environment;
}

static char **command_for(const Forge *forge, const char *program, const char *project,
                          const PullRequest *request)
{
    g_auto(GStrv) parts = g_strsplit(request->message, "\n", 2);
    const char *const options[][2] = {
        {"--repo=", project},
        {forge->branch_option, request->branch},
        {forge->base_option, request->base},
        {"--title=", parts[0]},
        /* Given none, glab would ask for one. */
        {forge->body_option, parts[1] ? g_strstrip(parts[1]) : parts[0]},
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)forge->command);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autofree char *option = g_strconcat(options[i][0], options[i][1], NULL);
        if (options[i][1])
            g_strv_builder_add(builder, option);
    }
    return g_strv_builder_end(builder);
}

static char *last_link(const char *text)
{
    const char *start = g_strrstr(text, "https://");
    start = start ? start : g_strrstr(text, "http://");
    return start ? g_strndup(start, strcspn(start, " \t\r\n")) : NULL;
}

/* Older versions of both want to stand in a repository that has the remote. It is never the
 * sandbox's, nor the person's own, which they would write to. */
static bool make_repository(const char *folder, const char *project, GError **error)
{
    g_autofree char *git_dir = g_build_filename(folder, ".git", NULL);
    g_autoptr(GString) config = g_string_new("[remote \"origin\"]\n\turl = ");
    git_quote(config, project);
    return git_create(git_dir, "sha1", NULL, false, error) &&
           file_write_in(git_dir, "config", config->str, error);
}

/* The request's URL. One that was open already will do. */
static char *run_tool(const Forge *forge, const char *program, const Remote *remote,
                      const char *project, const PullRequest *request, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(request->scratch, error);
    if (!scratch || !make_repository(scratch->path, project, error))
        return NULL;
    g_autofree char *host = web_host(remote->url),
                    *home = g_strconcat("HOME=", scratch->path, NULL);
    g_auto(GStrv) argv = command_for(forge, program, project, request);
    g_auto(GStrv) environment = environment_for(forge, remote, host);
    if (remote_is_confined(remote))
        variables_merge(&environment, STRV("GIT_CONFIG_NOSYSTEM=1", home));
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) errors = g_string_new(NULL);
    ChildSpec spec = {(const char *const *)argv,
                      (const char *const *)environment,
                      scratch->path,
                      {-1, -1, -1, -1}};
    ChildRun run = {.output = output, .errors = errors};
    Wait wait = wait_within(remote->access.wait, TOOL_TIMEOUT_MS);
    if (!child_run(&spec, &run, &wait, error))
        return NULL;
    if (remote->token)
        g_string_replace(errors, remote->token, "***", 0);
    char *link = run.status == 0                          ? last_link(output->str)
                 : strstr(errors->str, "already exists:") ? last_link(errors->str)
                                                          : NULL;
    if (!link)
        fail(error, ERROR_FAILED, "%s: %.1000s", forge->program,
             *g_strstrip(errors->str) ? g_strdelimit(errors->str, "\n", ' ') : "it gave no link");
    return link;
}

static json_t *outcome(bool opened, const char *url, const char *problem)
{
    return json_pack("{sb so so}", "opened", opened, "url", json_text(url), "problem",
                     json_text(problem));
}

json_t *forge_open(const Remote *remote, const PullRequest *request)
{
    const Url *url = remote->url;
    if (!*url->host)
        return outcome(false, NULL, "a repository on this machine has no pull requests");
    g_autofree char *host = web_host(url);
    g_autofree char *project =
        g_strdup_printf("%s://%s/%s", url_is_web(url) ? url->scheme : "https", host, url->path);
    const Forge *known = recognize(remote, host);
    g_autoptr(GError) problem = NULL;
    for (const Forge *forge = forges; forge < forges + G_N_ELEMENTS(forges); forge++) {
        g_autofree char *program =
            may_run(forge, remote, host)
                ? program_find(forge->program, variable_get(remote->access.variables, "PATH"))
                : NULL;
        g_autofree char *link =
            program && (!known || known == forge)
                ? run_tool(forge, program, remote, project, request, problem ? NULL : &problem)
                : NULL;
        if (link)
            return outcome(true, link, NULL);
    }
    g_autofree char *page = page_for(known ? known : forges, project, request);
    return outcome(false, page, problem ? problem->message : NULL);
}
