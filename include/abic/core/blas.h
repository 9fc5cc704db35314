#pragma once

#include <string>

namespace abic {

// While any of these lasts, BLAS works on one thread; the last to go restores the number. A
// threaded product rounds differently, and its threads would compete with the ranks.
class OneBlasThread {
 public:
  OneBlasThread();
  ~OneBlasThread();
  OneBlasThread(const OneBlasThread&) = delete;
  OneBlasThread& operator=(const OneBlasThread&) = delete;
};

// For a program that will never use them. Each would spin for a tenth of a second after loading.
void end_blas_threads();

std::string blas_version();

}  // namespace abic
