environment_sources = files(
  'describe.c',
  'environment.c',
  'inputs.c',
  'members.c',
)
