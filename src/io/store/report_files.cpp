#include "abic/io/store/report_files.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "abic/core/error.h"

namespace abic::io {
namespace fs = std::filesystem;
namespace {

// As python/abic/report/page.py writes it.
constexpr std::string_view PAGE_BEGINNING = "<!DOCTYPE html>\n<!-- Written by abic report. -->\n";

bool is_report(const fs::path& path) {
  std::string beginning(PAGE_BEGINNING.size(), '\0');
  std::ifstream(path, std::ios::binary).read(beginning.data(), std::ssize(beginning));
  return beginning == PAGE_BEGINNING;
}

}  // namespace

ReportFiles::ReportFiles(OutputRequest request)
    : request_(std::move(request)), page_(request_.path, request_.inputs) {
  if (!request_.overwrite && page_.is_occupied() && !is_report(page_.path())) {
    throw InputError::at(
        page_.name(),
        "was not written by abic report; choose another output, or replace it with --overwrite");
  }
  std::string name = page_.path().string() + ".drawing-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw RunError("{}: cannot be written: {}", page_.name(), std::strerror(errno));
  }
  scratch_ = name;
}

ReportFiles::~ReportFiles() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

std::vector<std::string> ReportFiles::publish_figures(const fs::path& folder) const {
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(scratch_ / "figures")) {
    paths.push_back(folder / entry.path().filename());
  }
  std::ranges::sort(paths);
  std::vector<fs::path> made(paths.begin(), paths.end());
  for (fs::path outer = folder; outer.has_relative_path(); outer = outer.parent_path()) {
    made.push_back(outer);
  }
  std::error_code ignored;
  std::erase_if(
      made, [&](const fs::path& path) { return fs::exists(fs::symlink_status(path, ignored)); });

  try {
    make_folder(folder);
    for (const std::string& path : paths) {
      const OutputClaim claim(path, request_.inputs);
      if (!request_.overwrite) claim.require_vacant();
    }
    for (const std::string& path : paths) {
      OutputClaim(path, request_.inputs)
          .replace_with_copy(scratch_ / "figures" / fs::path(path).filename());
    }
  } catch (const RunError&) {
    for (const fs::path& path : made) fs::remove(path, ignored);
    throw;
  }
  return paths;
}

// The scratch folder is beside the page, so this needs no more room on the disk.
void ReportFiles::publish_page() const {
  page_.replace([&](const fs::path& draft) { fs::rename(scratch_ / "page.html", draft); });
}

}  // namespace abic::io
