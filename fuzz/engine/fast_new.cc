// Both LibTorch and our own code make many small allocations, which cost less with mimalloc.

#ifdef OPDRIFT_HAS_MIMALLOC
#include <mimalloc-new-delete.h>

#if MI_MALLOC_VERSION >= 212
// Pages that went back to the system would soon have to be faulted in and zeroed again.
[[gnu::constructor]] static void keepFreedPages() {
  mi_option_set_default(mi_option_purge_delay, -1);
}
#endif
#endif
