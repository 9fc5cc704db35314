#include "abic/core/memory.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>

#include "abic/core/error.h"

namespace abic {
namespace {

constexpr double NO_LIMIT = std::numeric_limits<double>::infinity();
// Smaller needs are not worth reading the system's files for.
constexpr double SMALL_BYTES = 64 << 20;

double machine_bytes() {
  struct sysinfo machine = {};
  sysinfo(&machine);
  return static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit;
}

// Slurm and containers limit memory by control groups. A limit on any group above ours counts too.
double control_group_bytes() {
  double least = NO_LIMIT;
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "number:controllers:path". The second version of the interface names no
  // controller.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const char* file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path group = "/sys/fs/cgroup/" + controllers;
    for (const std::filesystem::path& step : std::filesystem::path(path)) {
      group /= step.relative_path();
      double limit = 0;
      if (std::ifstream(group / file) >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

// What `ulimit` sets.
double resource_limit(int resource) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? NO_LIMIT : static_cast<double>(limit.rlim_cur);
}

// What other processes hold is not counted, since that may change at any moment.
double obtainable_bytes() {
  double mapped = 0, resident = 0, other = 0, data = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> other >> other >> other >> data;
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min({std::min(machine_bytes(), control_group_bytes()) - page * resident,
                   resource_limit(RLIMIT_DATA) - page * data,
                   resource_limit(RLIMIT_AS) - page * mapped});
}

}  // namespace

void require_memory(double bytes, std::string_view what) {
  if (bytes < SMALL_BYTES) return;
  const double obtainable = std::max(0.0, obtainable_bytes());
  if (bytes <= obtainable) return;
  throw InputError("{} needs about {} of memory, and only {} can be had here", what,
                   bytes_text(bytes), bytes_text(obtainable));
}

double peak_memory_bytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

std::string bytes_text(double bytes) {
  if (bytes < 0x1p20) return fmt::format("{:.0f} KiB", std::ceil(bytes / 0x1p10));
  if (bytes < 0x1p30) return fmt::format("{:.1f} MiB", bytes / 0x1p20);
  return fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace abic
