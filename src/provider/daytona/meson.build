provider_sources += files('create.c', 'daytona.c', 'states.c', 'toolbox.c')
