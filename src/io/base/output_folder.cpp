#include "abic/io/base/output_folder.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "abic/core/error.h"

namespace abic::io {
namespace fs = std::filesystem;

OutputFolder::OutputFolder(OutputRequest request, std::vector<fs::path> names)
    : request_(std::move(request)), names_(std::move(names)) {
  try {
    prepare();
  } catch (...) {
    clean_up();
    throw;
  }
}

OutputFolder::~OutputFolder() {
  clean_up();
}

void OutputFolder::prepare() {
  if (request_.path.empty()) throw InputError("the name of the output folder is empty");
  for (const fs::path& name : names_) {
    fs::path folder;
    for (const fs::path& step : (request_.path / name).parent_path()) {
      folder /= step;
      std::error_code ignored;
      if (fs::is_directory(folder, ignored)) continue;
      make_folder(folder);
      made_.push_back(folder);
    }
    with_claim(name, [](const OutputClaim&) {});
  }
  std::string drafts = request_.path / ".drafts-XXXXXX";
  if (mkdtemp(drafts.data()) == nullptr) {
    throw InputError::at(request_.path.string(), "cannot be written: {}", std::strerror(errno));
  }
  drafts_ = drafts;
}

// A folder that holds anything is not removed.
void OutputFolder::clean_up() const {
  std::error_code ignored;
  if (!drafts_.empty()) fs::remove_all(drafts_, ignored);
  for (auto folder = made_.rbegin(); folder != made_.rend(); ++folder) fs::remove(*folder, ignored);
}

// A library has more files than a process may hold open, so the claims are taken in turn.
void OutputFolder::with_claim(const fs::path& name,
                              const std::function<void(const OutputClaim&)>& work) const {
  const OutputClaim claim(request_.path / name, request_.inputs);
  if (!request_.overwrite) claim.require_vacant();
  work(claim);
}

void OutputFolder::write(const fs::path& name,
                         const std::function<void(std::ostream&)>& fill) const {
  std::error_code ignored;
  fs::create_directories((drafts_ / name).parent_path(), ignored);
  std::ofstream file(drafts_ / name, std::ios::binary);
  fill(file);
  if (file.flush()) return;
  throw RunError("{}: cannot be written: {}", (request_.path / name).string(),
                 std::strerror(errno));
}

void OutputFolder::write(const fs::path& name, std::string_view text) const {
  write(name, [&](std::ostream& file) { file << text; });
}

std::vector<std::string> OutputFolder::publish() const {
  std::vector<std::string> paths;
  for (const fs::path& name : names_) {
    with_claim(name, [&](const OutputClaim& claim) {
      claim.replace([&](const fs::path& draft) {
        std::error_code failure;
        fs::rename(drafts_ / name, draft, failure);
        // A link may lead to another file system.
        if (failure) fs::copy_file(drafts_ / name, draft, failure);
        if (failure) throw RunError("{}: cannot be written: {}", claim.name(), failure.message());
      });
      paths.push_back(claim.name());
    });
  }
  return paths;
}

}  // namespace abic::io
