provider_sources += files('ssh.c', 'transport.c')
