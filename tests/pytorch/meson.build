# pip builds the package, and the script here tests it. This shows the sources that need no PyTorch to the project's
# compiler and linter.
static_library('pytorch_sources', '../../api/pytorch/group.cpp', '../../api/pytorch/job.cpp',
  '../../api/pytorch/operation.cpp', include_directories: public_includes, override_options: 'optimization=0')
