#include "abic/io/store/input_files.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <set>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/io/base/text_file.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;

// It is empty if the file cannot be read to its end.
std::string sha256_of(const fs::path& path, Stage& stage, std::int64_t& bytes_done) {
  const auto require = [](bool has_worked) {
    if (!has_worked) throw RunError("OpenSSL gives no SHA-256");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(hash && EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1);
  std::ifstream file(path, std::ios::binary);
  std::vector<char> buffer(1 << 18);
  while (file) {
    throw_if_stopped();
    file.read(buffer.data(), std::ssize(buffer));
    require(EVP_DigestUpdate(hash.get(), buffer.data(), file.gcount()) == 1);
    bytes_done += file.gcount();
    stage.reach(bytes_done >> 20);
  }
  std::array<unsigned char, 32> digest = {};
  require(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr) == 1);
  return file.eof() && !file.bad() ? fmt::format("{:02x}", fmt::join(digest, "")) : "";
}

}  // namespace

FileStamp stamp_of(const fs::path& path) {
  std::error_code ignored;
  return {fs::file_size(path, ignored), fs::last_write_time(path, ignored)};
}

InputFiles::InputFiles(const std::vector<fs::path>& paths) {
  std::set<fs::path> seen;
  for (const fs::path& given : paths) {
    std::error_code error;
    fs::path path = fs::canonical(given, error);
    if (error) path = fs::absolute(given);
    if (seen.insert(path).second) files_.emplace_back(path, stamp_of(path));
  }
}

std::vector<covariance::InputFile> InputFiles::with_checksums() const {
  std::int64_t bytes = 0, bytes_done = 0;
  for (const auto& file : files_) {
    // The size of what is no regular file is -1.
    bytes += std::max<std::int64_t>(0, static_cast<std::int64_t>(file.second.first));
  }
  Stage stage({"MiB for checksums", (bytes >> 20) + 1});
  std::vector<covariance::InputFile> files;
  for (const auto& [path, stamp] : files_) {
    std::error_code ignored;
    const std::string sha256 =
        fs::is_regular_file(path, ignored) ? sha256_of(path, stage, bytes_done) : "";
    files.push_back({utf8_text(path.string()), stamp_of(path) == stamp ? sha256 : ""});
  }
  return files;
}

}  // namespace abic::io
