# How the TCP transport connects.
