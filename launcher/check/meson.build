# launcher/ builds the program, since rdmarun looks for it in its own folder.
check_judge_sources = files('judge.c')
check_sources = check_judge_sources + files('host.c', 'json.c', 'main.c', 'measure.c', 'print.c', 'transfers.c')
