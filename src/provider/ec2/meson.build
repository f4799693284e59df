provider_sources += files(
  'api.c',
  'boot.c',
  'credentials.c',
  'ec2.c',
  'group.c',
  'instance.c',
  'login.c',
  'profiles.c',
  'query.c',
  'shape.c',
  'sources.c',
  'xml.c',
)
