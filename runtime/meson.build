base_sources = files('base/error.c', 'base/settings.c')
runtime_sources = base_sources + files('base/counters.c')
