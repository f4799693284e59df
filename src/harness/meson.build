harness_sources = files(
  'agent.c',
  'claude.c',
  'claude_items.c',
  'claude_policy.c',
  'claude_usage.c',
  'harness.c',
  'lines.c',
)
