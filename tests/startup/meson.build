# What a rank meets as it starts: other launchers, limits and containers.
