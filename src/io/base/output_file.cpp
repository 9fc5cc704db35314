#include "abic/io/base/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>

#include "abic/core/error.h"
#include "abic/core/stopwatch.h"
#include "abic/core/version.h"

namespace abic::io {
namespace fs = std::filesystem;
namespace {

std::string lock_name(const fs::path& path) {
  return path.string() + ".lock";
}

std::string draft_prefix(const fs::path& path) {
  return path.filename().string() + ".draft-";
}

// Unlike weakly_canonical alone, it also follows a link to a file that is yet to be written.
fs::path destination_of(fs::path path, std::error_code& failure) {
  for (int links = 0; links < 40; ++links) {
    path = fs::weakly_canonical(fs::current_path() / path, failure);
    if (failure || !fs::is_symlink(path)) return path;
    path = path.parent_path() / fs::read_symlink(path);
  }
  failure = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return path;
}

bool is_named(int descriptor, const std::string& name) {
  struct stat opened = {}, named = {};
  return fstat(descriptor, &opened) == 0 && stat(name.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

// Without this a crash of the machine could leave the new name on a file with no contents.
bool reaches_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && fsync(descriptor) == 0;
  close(descriptor);
  return synced;
}

}  // namespace

OutputClaim::OutputClaim(const fs::path& path, const std::vector<fs::path>& inputs)
    : name_(path.string()) {
  std::error_code failure;
  path_ = destination_of(path, failure);
  if (failure) throw InputError::at(name_, "cannot be written: {}", failure.message());
  if (!path_.has_filename() || (fs::exists(path_) && !fs::is_regular_file(path_))) {
    throw InputError::at(name_, "cannot be written: it is not a regular file");
  }
  if (is_among(path_, inputs)) {
    throw InputError::at(name_, "is an input, which is never replaced; choose another output");
  }
  if (fs::exists(path_) && access(path_.c_str(), W_OK) != 0) {
    throw InputError::at(name_, "cannot be written: {}", std::strerror(errno));
  }
  // Some file systems have no locks, or none between hosts. With drafts of their own, two runs
  // still write whole files.
  draft_ =
      path_.parent_path() / fmt::format("{}{:08x}", draft_prefix(path_), std::random_device()());
  // A trial now spares the user a failure after all the work.
  const int trial = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (trial < 0) throw InputError::at(name_, "cannot be written: {}", std::strerror(errno));
  close(trial);
  unlink(draft_.c_str());
  const fs::file_status earlier_lock = fs::symlink_status(lock_name(path_), failure);
  if (fs::exists(earlier_lock)) {
    // Ours is always empty. It may go at any moment, if another run holds it.
    const std::uintmax_t size = fs::file_size(lock_name(path_), failure);
    owns_lock_file_ = fs::is_regular_file(earlier_lock) && (size == 0 || failure) &&
                      !is_among(lock_name(path_), inputs);
  }
  lock();
  if (fs::exists(earlier_lock)) remove_old_drafts(inputs);
}

void OutputClaim::remove_old_drafts(const std::vector<fs::path>& inputs) const {
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(path_.parent_path(), ignored)) {
    const std::string name = file.filename();
    if (name.starts_with(draft_prefix(path_)) && file.native().size() == draft_.native().size() &&
        name.find_first_not_of("0123456789abcdef", draft_prefix(path_).size()) == name.npos &&
        !is_among(file, inputs)) {
      fs::remove(file, ignored);
    }
  }
}

void OutputClaim::lock() {
  // The ranks of a killed job can take a moment to go.
  const Stopwatch clock;
  while (true) {
    const int mode = owns_lock_file_ ? O_RDWR | O_CREAT : O_RDONLY | O_NONBLOCK;
    lock_ = open(lock_name(path_).c_str(), mode | O_CLOEXEC, 0666);
    // A user's file that cannot be opened is like a file system without locks.
    if (lock_ < 0 && !owns_lock_file_) return;
    if (lock_ < 0) throw InputError::at(name_, "cannot be written: {}", std::strerror(errno));
    if (flock(lock_, LOCK_EX | LOCK_NB) == 0) {
      // The last holder may have removed the lock file after we opened it.
      if (is_named(lock_, lock_name(path_))) return;
    } else if (errno != EWOULDBLOCK) {
      // This file system has no locks.
      return;
    }
    close(lock_);
    if (clock.seconds() > 2) {
      throw InputError::at(
          name_, "another run is writing it; wait for that run, or choose another output");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

OutputClaim::~OutputClaim() {
  unlink(draft_.c_str());
  if (owns_lock_file_) unlink(lock_name(path_).c_str());
  close(lock_);
}

bool OutputClaim::is_occupied() const {
  return fs::exists(path_) && fs::file_size(path_) > 0;
}

void OutputClaim::require_vacant() const {
  if (!is_occupied()) return;
  throw InputError::at(name_, "exists; choose another folder, or replace it with --overwrite");
}

void OutputClaim::replace(const std::function<void(const fs::path&)>& fill) const {
  fill(draft_);
  std::error_code ignored;
  if (fs::exists(path_)) fs::permissions(draft_, fs::status(path_).permissions(), ignored);
  if (!reaches_disk(draft_) || rename(draft_.c_str(), path_.c_str()) != 0) {
    throw RunError("{}: cannot be written: {}", name_, std::strerror(errno));
  }
}

void OutputClaim::replace_with_text(std::string_view text) const {
  replace([&](const fs::path& draft) {
    if (!(std::ofstream(draft, std::ios::binary) << text).flush()) {
      throw RunError("{}: cannot be written: {}", name_, std::strerror(errno));
    }
  });
}

void OutputClaim::replace_with_copy(const fs::path& source) const {
  replace([&](const fs::path& draft) {
    // fs::copy_file would call a full disk an input/output error.
    std::ifstream from(source, std::ios::binary);
    std::ofstream to(draft, std::ios::binary);
    std::vector<char> piece(1 << 20);
    while (from && to) to.write(piece.data(), from.read(piece.data(), std::ssize(piece)).gcount());
    if (!from.eof() || !to.flush()) {
      throw RunError("{}: cannot be written: {}", name_, std::strerror(errno));
    }
  });
}

OutputFile::OutputFile(const OutputRequest& request)
    : OutputClaim(request.path, request.inputs), command_(request.command) {
  if (request.overwrite || !is_occupied()) return;
  try {
    if (command_that_wrote(Hdf5File::open(name())) != command_) {
      throw InputError::at(name(), "was not written by abic {}", command_);
    }
  } catch (const InputError& error) {
    throw InputError::at(error.place(), "{}; choose another output, or replace it with --overwrite",
                         error.cause());
  }
}

void OutputFile::write(const std::function<void(const Hdf5Group&)>& fill) const {
  replace([&](const fs::path& draft) {
    Hdf5File file = Hdf5File::create(draft, name());
    file.set_attribute("program", "abic");
    file.set_attribute("command", command_);
    file.set_guarded_attribute("abic_command", command_);
    file.set_attribute("version", program_version());
    file.set_attribute("format_version", FORMAT_VERSION);
    fill(file);
    file.close();
  });
}

bool is_among(const fs::path& path, const std::vector<fs::path>& files) {
  std::error_code ignored;
  return std::ranges::any_of(
      files, [&](const fs::path& file) { return fs::equivalent(path, file, ignored); });
}

void make_folder(const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) {
    throw InputError::at(folder.string(), "cannot be made a folder: {}", failure.message());
  }
}

std::optional<std::string> command_that_wrote(const Hdf5File& file) {
  std::optional<std::string> command = file.text_attribute("abic_command");
  if (command && file.integer_attribute("format_version") > FORMAT_VERSION) {
    throw InputError::at(file.place(), "was written by a later version of abic, {}",
                         file.text_attribute("version").value_or(""));
  }
  return command;
}

}  // namespace abic::io
