#include "abic/core/large_matrix.h"

#include <sys/mman.h>

#include <memory>

namespace abic {

Matrix large_matrix(Index rows, Index columns) {
  Matrix matrix(rows, columns);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t HUGE_PAGE = 2 << 20;
  void* start = matrix.data();
  std::size_t bytes = matrix.size() * sizeof(double);
  if (std::align(HUGE_PAGE, HUGE_PAGE, start, bytes) != nullptr) {
    madvise(start, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  }
#endif
  return matrix;
}

}  // namespace abic
