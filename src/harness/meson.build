harness_sources = files(
  'agent.c',
  'claude.c',
  'claude_items.c',
  'claude_setup.c',
  'exchange.c',
  'harness.c',
  'items.c',
  'lines.c',
)
