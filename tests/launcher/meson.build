executable('client', 'client.c', dependencies: [pmix, threads, rank_support_dep])
