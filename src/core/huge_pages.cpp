// Large matrices lie on huge pages where the system gives those on request, as NumPy's arrays do.
// With small pages, the faults of filling them take up to a third of a large adjustment's time.
//
// Eigen has no hook for its storage, so the linker sends abic's own calls of malloc here, by
// --wrap in CMakeLists.txt. Other code in the process is not affected.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

namespace abic {

void* system_malloc(std::size_t bytes) asm("__real_malloc");
void* malloc_on_huge_pages(std::size_t bytes) asm("__wrap_malloc");

void* malloc_on_huge_pages(std::size_t bytes) {
  constexpr std::size_t HUGE_PAGE = 2 << 20;
  char* const start = static_cast<char*>(system_malloc(bytes));
  if (start == nullptr || bytes < 2 * HUGE_PAGE) return start;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % HUGE_PAGE;
  madvise(start + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return start;
}

}  // namespace abic
