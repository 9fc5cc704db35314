#include "abic/io/base/file_list.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "abic/core/error.h"
#include "abic/core/interruption.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;

bool has_wildcard(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos;
}

// The status is "none" or "not found" if it cannot be had.
fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

// Adds the entries of a folder that fit one step of a path. A name that exists means itself.
void add_matches(const fs::path& folder, const fs::path& step, std::vector<fs::path>& matches) {
  if (fs::exists(status_of(folder / step))) {
    matches.push_back(folder / step);
    return;
  }
  const fs::path listed = folder.empty() ? "." : folder;
  if (!has_wildcard(step) || !fs::is_directory(status_of(listed))) return;
  std::error_code error;
  for (fs::directory_iterator entry(listed, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    throw_if_stopped();
    const fs::path name = entry->path().filename();
    if (fnmatch(step.c_str(), name.c_str(), FNM_PERIOD) == 0) matches.push_back(folder / name);
  }
  if (error) throw InputError::at(listed.string(), "cannot be read: {}", error.message());
}

}  // namespace

bool is_folder_or_wildcard(const fs::path& path) {
  const fs::file_status status = status_of(path);
  return fs::exists(status) ? fs::is_directory(status) : has_wildcard(path);
}

std::vector<fs::path> files_named(const fs::path& path) {
  if (!is_folder_or_wildcard(path)) return {path};
  const bool is_folder = fs::is_directory(status_of(path));
  std::vector<fs::path> found = {fs::path()};
  for (const fs::path& step : is_folder ? path / "*" : path) {
    std::vector<fs::path> matches;
    for (const fs::path& folder : found) add_matches(folder, step, matches);
    found = std::move(matches);
  }
  std::erase_if(found, [](const fs::path& file) { return fs::is_directory(status_of(file)); });
  if (found.empty()) {
    throw InputError::at(path.string(), "{}",
                         is_folder ? "is a folder with no files" : "fits no file");
  }
  std::ranges::sort(found, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return found;
}

}  // namespace abic::io
