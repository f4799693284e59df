account_sources = files(
  'bank.c',
  'hold.c',
  'lending.c',
  'purse.c',
  'queue.c',
  'tokens.c',
  'vault.c',
)
