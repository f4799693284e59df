provider_sources += files('create.c', 'e2b.c', 'envd.c', 'events.c')
