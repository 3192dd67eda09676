/* Hands out blocks in another order, and puts garbage in every byte that the linker has not set:
   new blocks, the slack behind them, what realloc adds, and blocks that were freed. */
#include "preload.h"

#include <link.h>
#include <malloc.h>
#include <sys/auxv.h>

/* Larger blocks come fresh from the kernel as a rule, and may be reserved but never used. */
enum { SHUFFLED_UP_TO = 4096, FILLED_UP_TO = 32 << 20, FREED_FILLED_UP_TO = 64 << 10 };
/* What a link leaves on its stack is the same each time, so each allocation renews some garbage. */
enum { STACK_REFILLED = 1024 };

static int garbage;
static size_t (*usable_size)(void *);

/* ---- Telling whether the linker uses these functions, or an allocator of its own ---- */

/* The C library and the loader allocate for themselves, whatever the program uses. */
static struct {
  uintptr_t start, size;
} system_code[2];
static int has_allocated, has_reported;

/* A wrapper script allocates too, so only a process that writes files counts. */
void report_allocations(void) {
  if (!has_allocated || has_reported) return;
  has_reported = 1;
  COUNT(allocations);
}

static void note_caller(void *caller) {
  for (int at = 0; at < 2; at++)
    if ((uintptr_t)caller - system_code[at].start < system_code[at].size) return;
  has_allocated = 1;
  if (writes_files) report_allocations();
}

static int find_system_code(struct dl_phdr_info *module, size_t size, void *in_libc) {
  (void)size;
  for (int at = 0; at < module->dlpi_phnum; at++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[at];
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;
    int is_libc = (uintptr_t)in_libc - start < segment->p_memsz;
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    if (is_libc || module->dlpi_addr == getauxval(AT_BASE))
      system_code[is_libc].start = start, system_code[is_libc].size = segment->p_memsz;
  }
  return 0;
}

static void *module_of(void *function) {
  Dl_info info;
  return dladdr(function, &info) ? info.dli_fbase : 0;
}

int has_plain_allocator(void) {
  return module_of(malloc) == module_of(&garbage) &&
         module_of(REAL(malloc)) == module_of(REAL(__errno_location));
}

void prepare_heap(void) {
  /* ASAN_OPTIONS makes that allocator fill its blocks. */
  extern void __asan_init(void) __attribute__((weak));
  has_allocated = __asan_init != 0;
  dl_iterate_phdr(find_system_code, REAL(__errno_location));
  /* One allocator cannot measure another's blocks. */
  if (module_of(REAL(malloc_usable_size)) == module_of(REAL(malloc)))
    usable_size = REAL(malloc_usable_size);
  garbage = request.heap;
}

/* ---- The allocator's interface ---- */

#define FUNCTIONS(each) \
  each(malloc) each(free) each(calloc) each(realloc) each(aligned_alloc) each(posix_memalign) \
  each(memalign) each(valloc) each(pvalloc)
#define DECLARE(name) __typeof__(name) *name;
#define LOOK_UP(name) allocator.name = find_next(#name);

static struct { FUNCTIONS(DECLARE) } allocator;

/* All at once, on the first call. Later ones may come from inside the loader while it holds an
   error, which dlsym would free under it. dlsym itself gets by without calloc and free. */
static void find_allocator(void) {
  static int has_begun;
  if (has_begun) return;
  has_begun = 1;
  FUNCTIONS(LOOK_UP)
}

#define ALLOCATOR(name) (find_allocator(), allocator.name)

/* Fills a block from `start` to its true end. */
static void *fill(void *block, size_t start, size_t size) {
  if (!block || !garbage) return block;
  size_t end = usable_size ? usable_size(block) : size;
  if (end > FILLED_UP_TO) end = FILLED_UP_TO;
  if (start < end) memset((char *)block + start, garbage, end - start);
  fill_stack(STACK_REFILLED);
  return block;
}

/* Handing out the later of two blocks first breaks "allocated later means higher". */
#define SHUFFLED(size, allocation)                                             \
  ({                                                                           \
    if (garbage && !has_allocated) note_caller(__builtin_return_address(0));   \
    void *block = allocation, *later = 0;                                      \
    if (garbage && block && (size) <= SHUFFLED_UP_TO && !draw(&randomness, 4)) \
      later = allocation;                                                      \
    if (later) ALLOCATOR(free)(block);                                         \
    later ? later : block;                                                     \
  })
#define DIRTY(name, ...) fill(SHUFFLED(size, ALLOCATOR(name)(__VA_ARGS__)), 0, size)

void *malloc(size_t size) { return DIRTY(malloc, size); }
void *aligned_alloc(size_t alignment, size_t size) { return DIRTY(aligned_alloc, alignment, size); }
void *memalign(size_t alignment, size_t size) { return DIRTY(memalign, alignment, size); }
void *valloc(size_t size) { return DIRTY(valloc, size); }
void *pvalloc(size_t size) { return DIRTY(pvalloc, size); }

int posix_memalign(void **result, size_t alignment, size_t size) {
  int error = 0;
  void *made, *kept = SHUFFLED(size, (error = ALLOCATOR(posix_memalign)(&made, alignment, size)) ? 0 : made);
  if (!kept && error) return error;
  *result = fill(kept, 0, size);
  return 0;
}

void *calloc(size_t count, size_t each) {
  __auto_type allocate = ALLOCATOR(calloc);
  size_t size = count * each;
  return allocate ? fill(SHUFFLED(size, allocate(count, each)), size, size) : 0;
}

void *realloc(void *old, size_t size) {
  if (!old) return DIRTY(realloc, 0, size);
  size_t kept = garbage && usable_size ? usable_size(old) : size;
  return fill(ALLOCATOR(realloc)(old, size), kept < size ? kept : size, size);
}

void *reallocarray(void *old, size_t count, size_t each) {
  size_t size;
  if (!__builtin_mul_overflow(count, each, &size)) return realloc(old, size);
  errno = ENOMEM;
  return 0;
}

void free(void *block) {
  if (!block) return;
  if (garbage && usable_size) {
    size_t size = usable_size(block);
    memset(block, ~garbage, size < FREED_FILLED_UP_TO ? size : FREED_FILLED_UP_TO);
  }
  __auto_type release = ALLOCATOR(free);
  if (release) release(block);
}
