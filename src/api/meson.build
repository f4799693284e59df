api_sources = files(
  'call.c',
  'checks.c',
  'commands.c',
  'drafts.c',
  'git.c',
  'images.c',
  'machine.c',
  'operations.c',
  'status.c',
  'table.c',
  'turns.c',
  'workspaces.c',
)
