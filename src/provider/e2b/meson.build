provider_sources += files('../hosted/api.c', '../hosted/script.c')
provider_sources += files('create.c', 'e2b.c', 'envd.c', 'events.c')
