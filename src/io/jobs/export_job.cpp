#include "abic/io/jobs/export_job.h"

#include <boost/algorithm/string.hpp>
#include <map>

#include "abic/core/text.h"
#include "abic/io/base/file_list.h"
#include "abic/io/base/hdf5.h"
#include "abic/io/base/number_table.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/ace.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;

// A library's folder also holds its xsdir and the like.
std::vector<fs::path> ace_files_named(const fs::path& path, std::vector<std::string>& notes) {
  std::vector<fs::path> files;
  std::vector<std::string> others;
  for (const fs::path& file : files_named(path)) {
    require_readable(file);
    if (!is_folder_or_wildcard(path) || is_ace(file)) {
      files.push_back(file);
    } else {
      others.push_back(utf8_text(file.filename()));
    }
  }
  if (files.empty())
    throw InputError::at(path.string(), "has no ACE file of type 1, which is text");
  if (!others.empty()) {
    notes.push_back(fmt::format("{}: these are not ACE files of text, and are left out: {}",
                                utf8_text(path), some_of(others, 5)));
  }
  return files;
}

// Each keeps its name, but is written unpacked. A file that is named twice counts once.
std::vector<AceFile> read_ace_files(const JobValue::List& items, std::vector<std::string>& notes) {
  std::vector<AceFile> files;
  std::map<fs::path, fs::path> inputs_by_name;
  for (const JobValue& item : items) {
    for (const fs::path& input : ace_files_named(item.path(), notes)) {
      const fs::path name = input.extension() == ".gz" ? input.stem() : input.filename();
      const auto [earlier, is_new] = inputs_by_name.emplace(name, input);
      if (is_new) {
        files.push_back({input, "ace" / name});
      } else if (!fs::equivalent(earlier->second, input)) {
        throw InputError::at(input.string(), "has the name of {}; export them to two folders",
                             earlier->second.string());
      }
    }
  }
  return files;
}

}  // namespace

ExportJob read_export_job(const JobValue& job) {
  job.allow_keys({"source", "ace", "covariance"});
  ExportJob read;
  read.source = job.at("source");
  read.ace = read_ace_files(job.items("ace"), read.notes);
  for (const JobValue& item : job.items("covariance")) {
    std::vector<std::string> names;
    boost::split(names, item.is_text() ? item.name() : std::to_string(item.integer(1, 999'999)),
                 boost::is_any_of(", "));
    std::erase(names, "");
    read.nuclides.insert(read.nuclides.end(), names.begin(), names.end());
  }
  for (const AceFile& file : read.ace) read.inputs.push_back(file.input);
  if (read.source.is_text()) {
    const fs::path path = read.source.path();
    require_readable(path);
    read.inputs.push_back(path);
    if (Hdf5File::is_hdf5(path)) read.results = path;
  }
  if (!read.results && (read.ace.empty() || !read.nuclides.empty())) {
    throw InputError::at(source_of(read.source),
                         "is not a results file of adjust, so it can only be a table of factors to "
                         "apply to ACE files; {}",
                         read.nuclides.empty() ? "none are given" : "it has no covariance");
  }
  return read;
}

}  // namespace abic::io
