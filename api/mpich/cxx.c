/* libmpicxx.so.12, which is empty. MPICH's mpicxx links every program to it, but a program imports nothing
 * from it unless it uses the C++ bindings that MPI-3 removed. */
