provider_sources += files('api.c', 'script.c')
