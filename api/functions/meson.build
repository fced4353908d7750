# A generator is a script that imports table.py and prints one file. Run it with these settings:
#   custom_target(input: SCRIPT, output: FILE, kwargs: from_the_table)
python = find_program('python3')
from_the_table = {
  'command': [python, '-B', '@INPUT@'],
  'capture': true,
  'env': {'PYTHONPATH': meson.current_source_dir()},
  'depend_files': files('functions.txt', 'table.py'),
}

unsupported_calls = custom_target(input: 'unsupported.py', output: 'unsupported.c', kwargs: from_the_table)
