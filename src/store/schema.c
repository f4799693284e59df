#include "store/schema.h"

#include <stddef.h>

const char *const schema_migrations[] = {
    "CREATE TABLE teams (id TEXT PRIMARY KEY, name TEXT NOT NULL);"
    "CREATE TABLE people (id TEXT PRIMARY KEY, name TEXT NOT NULL, is_local INTEGER NOT NULL);"
    "CREATE TABLE members ("
    "  team_id TEXT NOT NULL REFERENCES teams,"
    "  person_id TEXT NOT NULL REFERENCES people,"
    "  role TEXT NOT NULL,"
    "  PRIMARY KEY (team_id, person_id));"

    "CREATE TABLE projects ("
    "  id TEXT PRIMARY KEY,"
    "  team_id TEXT NOT NULL REFERENCES teams,"
    "  folder TEXT," /* '' for workspaces that began empty. */
    "  created_at TEXT NOT NULL,"
    "  UNIQUE (team_id, folder));"

    "CREATE TABLE workspaces ("
    "  id TEXT PRIMARY KEY,"
    "  name TEXT NOT NULL,"
    "  team_id TEXT NOT NULL REFERENCES teams,"
    "  person_id TEXT NOT NULL REFERENCES people,"
    "  project_id TEXT NOT NULL REFERENCES projects,"
    "  created_at TEXT NOT NULL,"
    "  state TEXT NOT NULL,"
    "  provider TEXT NOT NULL,"
    "  subfolder TEXT NOT NULL,"
    "  branch TEXT,"
    "  head TEXT NOT NULL,"
    "  head_in_mirror INTEGER NOT NULL,"
    "  base_tree TEXT NOT NULL,"
    "  draft_tree TEXT NOT NULL,"
    "  applied_tree TEXT NOT NULL,"
    "  excludes TEXT NOT NULL,"
    "  variables TEXT NOT NULL,"
    "  UNIQUE (team_id, name));"

    "CREATE TABLE sessions ("
    "  id TEXT PRIMARY KEY,"
    "  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,"
    "  harness TEXT NOT NULL,"
    "  agent_session_id TEXT NOT NULL,"
    "  model TEXT,"
    "  last_active TEXT NOT NULL);"
    "CREATE INDEX sessions_by_workspace ON sessions (workspace_id, last_active);"

    "CREATE TABLE turns ("
    "  id INTEGER PRIMARY KEY,"
    "  session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,"
    "  person_id TEXT NOT NULL REFERENCES people,"
    "  started_at TEXT NOT NULL,"
    "  ended_at TEXT,"
    "  draft_tree TEXT,"
    "  conversation_tree TEXT);"
    "CREATE INDEX turns_by_session ON turns (session_id);"
    "CREATE INDEX turns_running ON turns (id) WHERE ended_at IS NULL;"

    "CREATE TABLE events ("
    "  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,"
    "  sequence INTEGER NOT NULL,"
    "  body TEXT NOT NULL,"
    "  PRIMARY KEY (workspace_id, sequence));"

    /* What was spent stays on record when its workspace is gone. */
    "CREATE TABLE model_calls ("
    "  id INTEGER PRIMARY KEY,"
    "  team_id TEXT NOT NULL REFERENCES teams,"
    "  person_id TEXT NOT NULL REFERENCES people,"
    "  workspace_id TEXT,"
    "  ended_at TEXT NOT NULL,"
    "  model TEXT NOT NULL,"
    "  input_tokens INTEGER NOT NULL,"
    "  output_tokens INTEGER NOT NULL,"
    "  cache_read_tokens INTEGER NOT NULL,"
    "  cache_write_tokens INTEGER NOT NULL);"
    "CREATE INDEX model_calls_by_workspace ON model_calls (workspace_id);",

    "CREATE TABLE images ("
    " id TEXT PRIMARY KEY,"
    " team_id TEXT NOT NULL REFERENCES teams,"
    " name TEXT," /* NULL once another has taken it. */
    " created_at TEXT NOT NULL,"
    " description TEXT NOT NULL,"
    " UNIQUE (team_id, name));"
    "CREATE TRIGGER images_give_way BEFORE INSERT ON images BEGIN"
    " UPDATE images SET name = NULL WHERE team_id = NEW.team_id AND name = NEW.name; END;"
    "ALTER TABLE workspaces ADD COLUMN image_id TEXT REFERENCES images;"
    "ALTER TABLE workspaces ADD COLUMN choices TEXT NOT NULL DEFAULT '{}';",

    /* A remote's project has no folder. */
    "ALTER TABLE projects ADD COLUMN remote_key TEXT;"
    "CREATE UNIQUE INDEX projects_by_remote ON projects (team_id, remote_key);"
    "ALTER TABLE workspaces ADD COLUMN checkout TEXT NOT NULL DEFAULT '';"
    "UPDATE workspaces SET checkout = head;"
    "ALTER TABLE workspaces ADD COLUMN remote TEXT;"
    "ALTER TABLE workspaces ADD COLUMN base_branch TEXT;"
    "ALTER TABLE workspaces ADD COLUMN push_branch TEXT;"
    "ALTER TABLE workspaces ADD COLUMN pushed_commit TEXT;"
    "ALTER TABLE workspaces ADD COLUMN pushed_tree TEXT;"
    "ALTER TABLE workspaces ADD COLUMN conflicts TEXT;"
    "ALTER TABLE workspaces ADD COLUMN pool_key TEXT;"
    "CREATE UNIQUE INDEX workspaces_pooled ON workspaces (person_id, project_id, pool_key)"
    " WHERE state NOT IN ('ended', 'dead');"
    "ALTER TABLE workspaces ADD COLUMN error_message TEXT;"
    "ALTER TABLE workspaces ADD COLUMN active_ms INTEGER NOT NULL DEFAULT 0;"

    "ALTER TABLE sessions ADD COLUMN file_key TEXT NOT NULL DEFAULT '';"
    "UPDATE sessions SET file_key = id;"
    "ALTER TABLE turns ADD COLUMN before_tree TEXT;"
    "ALTER TABLE turns ADD COLUMN agent_session_id TEXT;"
    "ALTER TABLE turns ADD COLUMN is_undone INTEGER NOT NULL DEFAULT 0;"
    "UPDATE turns SET agent_session_id ="
    " (SELECT agent_session_id FROM sessions WHERE id = session_id);"

    "ALTER TABLE model_calls ADD COLUMN session_id TEXT;"
    /* In millionths of a dollar. */
    "ALTER TABLE model_calls ADD COLUMN cost INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE model_calls ADD COLUMN is_estimate INTEGER NOT NULL DEFAULT 0;",
    NULL,
};
