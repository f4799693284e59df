account_sources = files(
  'bank.c',
  'hold.c',
  'lending.c',
  'purse.c',
  'tokens.c',
)
