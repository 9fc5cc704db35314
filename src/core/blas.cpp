#include "abic/core/blas.h"

#include <mutex>

// OpenBLAS declares these in its cblas.h, which another BLAS's header can hide.
extern "C" int openblas_get_num_threads();
extern "C" void openblas_set_num_threads(int);
extern "C" char* openblas_get_config();
// Absent from a build without threads.
extern "C" [[gnu::weak]] int blas_thread_shutdown_();

namespace abic {
namespace {

// The number of threads belongs to the process, and several of Python's threads may be in abic.
std::mutex guard;
int holders = 0;
int threads_before = 1;

}  // namespace

OneBlasThread::OneBlasThread() {
  const std::lock_guard lock(guard);
  if (holders++ > 0) return;
  threads_before = openblas_get_num_threads();
  if (threads_before > 1) openblas_set_num_threads(1);
}

OneBlasThread::~OneBlasThread() {
  const std::lock_guard lock(guard);
  if (--holders == 0 && threads_before > 1) openblas_set_num_threads(threads_before);
}

void end_blas_threads() {
  openblas_set_num_threads(1);
  if (blas_thread_shutdown_ != nullptr) blas_thread_shutdown_();
}

std::string blas_version() {
  return openblas_get_config();
}

}  // namespace abic
