#include <malloc.h>

#include "abic/cli/command.h"

int main(int argc, char** argv) {
  // Every block of samples allocates the same matrices again; keep their pages between blocks.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  return static_cast<int>(abic::cli::run_program({argv + 1, argv + argc}));
}
