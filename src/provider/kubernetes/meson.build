provider_sources += files()
