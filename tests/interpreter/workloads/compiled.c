/* Work for a compiler: the interpreter's handlers. */
#include "x86/system.h"
#include "x86/transfer.h"
#include "x86/vector.h"

INLINE __u64 host_page(struct machine *m, __u64 address)
{
	return address ^ m->host;
}

INLINE bool host_read(struct machine *m, __u64 at, __u64 address, __u64 entry)
{
	return __builtin_memcpy(cell(m, at), (void *)address, LINE_SIZE);
}

int (*const handlers[])(struct machine *m, const struct instruction *in) = {
	execute_arithmetic, execute_bits, execute_data_transfer, execute_system, execute_vector,
};
