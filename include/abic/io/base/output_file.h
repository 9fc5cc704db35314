// Writes results so that a kill at any moment leaves either the old file or the new one.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "abic/io/base/hdf5.h"

namespace abic::io {

// The layout of the files that abic writes. See docs/reference.md before changing it.
inline constexpr std::int64_t FORMAT_VERSION = 2;

struct OutputRequest {
  std::filesystem::path path;
  std::string command;
  bool overwrite = false;
  // These are never replaced.
  std::vector<std::filesystem::path> inputs;
};

// The right to replace one file, which one process holds at a time.
class OutputClaim {
 public:
  // Throws InputError if the path cannot be written, is an input, or is claimed by another run.
  OutputClaim(const std::filesystem::path& path, const std::vector<std::filesystem::path>& inputs);
  ~OutputClaim();
  OutputClaim(const OutputClaim&) = delete;
  OutputClaim& operator=(const OutputClaim&) = delete;

  // As the user gave it.
  const std::string& name() const { return name_; }
  // With symbolic links followed.
  const std::filesystem::path& path() const { return path_; }
  // Whether there is something to lose: a file that is not empty.
  bool is_occupied() const;
  // For one of the files that a command writes into a folder: throws InputError if it is occupied.
  void require_vacant() const;

  // `fill` writes the file under the other name that it is given, which then takes its place.
  void replace(const std::function<void(const std::filesystem::path&)>& fill) const;
  void replace_with_text(std::string_view text) const;
  void replace_with_copy(const std::filesystem::path& source) const;

 private:
  void lock();
  void remove_old_drafts(const std::vector<std::filesystem::path>& inputs) const;

  std::string name_;
  std::filesystem::path path_;
  std::filesystem::path draft_;
  int lock_ = -1;
  // False if the lock file's name is that of a user's file, which is locked and left in place.
  bool owns_lock_file_ = true;
};

// An HDF5 file that records the command that wrote it. Make it before the work starts.
class OutputFile : public OutputClaim {
 public:
  // Without `overwrite` it also refuses a file that this command did not write.
  explicit OutputFile(const OutputRequest& request);

  void write(const std::function<void(const Hdf5Group&)>& fill) const;

 private:
  std::string command_;
};

// Whether `path` is one of these files, under any name.
bool is_among(const std::filesystem::path& path, const std::vector<std::filesystem::path>& files);

// Makes a folder and its parents. Throws InputError if it cannot.
void make_folder(const std::filesystem::path& folder);

// The command that wrote this file, or nothing if abic did not. Refuses a later format.
std::optional<std::string> command_that_wrote(const Hdf5File& file);

}  // namespace abic::io
