#include "abic/io/store/report_files.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "abic/core/error.h"
#include "abic/io/base/text_file.h"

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

std::string drawn(const fs::path& path) {
  return read_text_file(path, INT64_MAX);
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

std::optional<std::string> ReportFiles::take_failure() const {
  const fs::path path = scratch_ / "failure.txt";
  if (!fs::exists(path)) return std::nullopt;
  std::string cause = drawn(path);
  fs::remove(path);
  return cause;
}

std::vector<std::string> ReportFiles::publish_figures(const fs::path& folder) const {
  make_folder(folder);
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(scratch_ / "figures")) {
    paths.push_back(folder / entry.path().filename());
  }
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    const OutputClaim claim(path, request_.inputs);
    if (!request_.overwrite) claim.require_vacant();
  }
  for (const std::string& path : paths) {
    OutputClaim(path, request_.inputs)
        .replace_with_text(drawn(scratch_ / "figures" / fs::path(path).filename()));
  }
  return paths;
}

void ReportFiles::publish_page() const {
  page_.replace_with_text(drawn(scratch_ / "page.html"));
}

}  // namespace abic::io
