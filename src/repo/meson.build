repo_sources = files(
  'apply.c',
  'capture.c',
  'checkout.c',
  'git.c',
  'landing.c',
  'parcel.c',
  'repo.c',
  'staging.c',
  'trees.c',
  'worktree.c',
)
