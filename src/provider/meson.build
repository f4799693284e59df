provider_sources = files(
  'native/cgroup.c',
  'native/diagnose.c',
  'native/folder.c',
  'native/native.c',
  'native/recipe.c',
  'native/steps.c',
  'native/survey.c',
  'native/tools.c',
  'native/view.c',
  'provider.c',
  'remote/duct.c',
  'remote/fleet.c',
  'remote/folder.c',
  'remote/mooring.c',
  'remote/porter.c',
  'remote/printed.c',
  'remote/record.c',
  'remote/remote.c',
  'remote/station.c',
)
foreach folder : ['daytona', 'docker', 'e2b', 'ec2', 'exec', 'hosted', 'kubernetes', 'ssh']
  subdir(folder)
endforeach
