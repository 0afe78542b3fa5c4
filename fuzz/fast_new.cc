// Both LibTorch and our own code make many small allocations, which cost less with mimalloc.

#ifdef OPDRIFT_HAS_MIMALLOC
#include <mimalloc-new-delete.h>
#endif
