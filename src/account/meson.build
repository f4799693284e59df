account_sources = files(
  'lending.c',
  'queue.c',
  'tokens.c',
  'vault.c',
)
