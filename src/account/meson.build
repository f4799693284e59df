account_sources = files(
  'lending.c',
  'tokens.c',
  'vault.c',
)
