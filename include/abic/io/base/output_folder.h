// Files that belong together. They are written aside, and take their places once all are whole.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <vector>

#include "abic/io/base/output_file.h"

namespace abic::io {

class OutputFolder {
 public:
  // The names are relative to the request's path. Throws InputError if one of them cannot be
  // written, is an input, or exists and may not be replaced.
  OutputFolder(OutputRequest request, std::vector<std::filesystem::path> names);
  // Unless the files were published, it leaves all as it was.
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  void write(const std::filesystem::path& name,
             const std::function<void(std::ostream&)>& fill) const;
  void write(const std::filesystem::path& name, std::string_view text) const;
  // Each name must have been written. Returns the files' paths.
  std::vector<std::string> publish() const;

 private:
  void prepare();
  void clean_up() const;
  void with_claim(const std::filesystem::path& name,
                  const std::function<void(const OutputClaim&)>& work) const;

  OutputRequest request_;
  std::vector<std::filesystem::path> names_;
  std::filesystem::path drafts_;
  // The folders that were not there, outer ones first.
  std::vector<std::filesystem::path> made_;
};

}  // namespace abic::io
