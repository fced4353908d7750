# rdmarun's command line, and where it puts ranks.
