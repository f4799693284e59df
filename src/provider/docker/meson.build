provider_sources += files('daemon.c', 'docker.c', 'pull.c')
