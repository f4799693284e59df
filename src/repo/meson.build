repo_sources = files(
  'apply.c',
  'capture.c',
  'checkout.c',
  'collect.c',
  'git.c',
  'landing.c',
  'merge.c',
  'parcel.c',
  'repo.c',
  'staging.c',
  'trees.c',
  'worktree.c',
)
