/* Preloaded, this flips one bit at the end of rank 1's result of every float allreduce. */
#include <dlfcn.h>
#include <rcoll.h>

int rcoll_allreduce(const void *input, void *output, size_t count, rcoll_type type, const rcoll_op *op,
                    rcoll_comm *comm)
{
    __typeof__(rcoll_allreduce) *real = (__typeof__(real))dlsym(RTLD_NEXT, "rcoll_allreduce");
    int result = real(input, output, count, type, op, comm);
    if (type == RCOLL_FLOAT && rcoll_rank(comm) == 1)
        ((unsigned char *)output)[(count - 1) * sizeof(float)] ^= 1;
    return result;
}
