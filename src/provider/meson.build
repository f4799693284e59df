provider_sources = files(
  'native/cgroup.c',
  'native/diagnose.c',
  'native/folder.c',
  'native/native.c',
  'native/steps.c',
  'native/survey.c',
  'native/tools.c',
  'native/view.c',
  'provider.c',
)
foreach folder : ['daytona', 'e2b', 'ec2', 'exec', 'kubernetes', 'ssh']
  subdir(folder)
endforeach
