// The files of a report. The script draws into a scratch folder, and from there they are published
// under the rules of every other output.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abic/io/base/output_file.h"

namespace abic::io {

class ReportFiles {
 public:
  // Without `overwrite` it refuses a page that is not a report.
  explicit ReportFiles(OutputRequest request);
  ~ReportFiles();
  ReportFiles(const ReportFiles&) = delete;
  ReportFiles& operator=(const ReportFiles&) = delete;

  const std::filesystem::path& scratch() const { return scratch_; }

  // Returns their paths. Without `overwrite` it writes none if one of them exists, and if
  // one cannot be written it leaves no new ones.
  std::vector<std::string> publish_figures(const std::filesystem::path& folder) const;
  void publish_page() const;

 private:
  OutputRequest request_;
  OutputClaim page_;
  std::filesystem::path scratch_;
};

}  // namespace abic::io
