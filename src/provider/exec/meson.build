provider_sources += files('exec.c', 'plugin.c')
